"""gymnax's environments, which compile into a trainer like our own games."""

import contextlib
import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from games.adapters.actions import BINS
from games.adapters.environment_pool import naming
from games.contract import Action, GameError, Spec, TimeStep
from games.errors import suggest
from games.outside import extras, factories

PREFIX = "gymnax/"
_NO_LIMIT = 2**30


def registered(name: str) -> "GymnaxGame":
    """As `gymnax/Catch-bsuite(rows=5)`. An argument is a parameter, or else the constructor's."""
    gymnax, plain = extras.load("gymnax", "gymnax"), factories.without_arguments(name)
    if (own := plain.removeprefix(PREFIX)) not in gymnax.registered_envs:
        hint = suggest(own, gymnax.registered_envs, PREFIX)
        raise GameError(f"gymnax has no environment {own}.{hint}")
    unnamed, given = factories.arguments(name.removeprefix(plain) or "()", GameError)
    if unnamed:
        raise GameError(f"The arguments of {name} need names, as in (max_steps_in_episode=200).")
    try:
        fields = vars(gymnax.make(own)[1])
        env, params = gymnax.make(own, **{k: x for k, x in given.items() if k not in fields})
    except TypeError as error:
        raise GameError(f"{name}: {error}. Its parameters are {', '.join(fields)}.") from None
    except OSError as error:  # one of them downloads its data
        raise GameError(f"gymnax could not make {own}: {error}") from None
    return adapt(env, params.replace(**{k: x for k, x in given.items() if k in fields}), name)


def adapt(env: Any, params: Any, name: str) -> "GymnaxGame":
    """The game of an environment with these parameters, or with None its default ones."""
    with naming(name):
        if not hasattr(type(env), "step_env"):
            raise GameError(
                "A wrapper's steps hide each episode's last observation. Return the environment "
                "without it; observations are flattened and episodes logged anyway."
            )
        return GymnaxGame(env, env.default_params if params is None else params)


@dataclasses.dataclass(frozen=True, eq=False)
class GymnaxGame:
    """It calls `step_env`, because `step` has already restarted a game that has ended."""

    env: Any
    params: Any

    def __post_init__(self) -> None:
        try:
            jax.eval_shape(self.init, jax.random.key(0))
        except (TypeError, ValueError, AttributeError, LookupError) as error:
            raise GameError(f"gymnax cannot trace it: {error}".splitlines()[0]) from error

    @functools.cached_property
    def spec(self) -> Spec:
        # Some environments declare other shapes than they give.
        seen = jax.eval_shape(lambda key: _floats(self._reset(key)[0]), jax.random.key(0))
        if hasattr(space := self._space, "n"):
            return Spec(observation=seen, actions={"action": int(space.n)})
        if not np.isfinite([*np.ravel(space.low), *np.ravel(space.high)]).all():
            raise GameError("Actions must be discrete or bounded.")
        heads = [f"action_{index}" for index in range(np.prod(space.shape, dtype=int))]
        return Spec(observation=seen, actions=dict.fromkeys(heads, BINS))

    def init(self, key: jax.Array) -> tuple[Any, TimeStep]:
        observation, state = self._reset(key)
        return self._uniform(state), TimeStep.of(self.spec, self._shown(observation))

    def step(self, state: Any, action: Action, key: jax.Array) -> tuple[Any, TimeStep]:
        observation, state, reward, done, _ = self._step(key, state, action)
        is_late = state.time >= getattr(self.params, "max_steps_in_episode", _NO_LIMIT)
        terminated = jnp.reshape(done & (~is_late | self._is_terminal(state)), ())
        step = TimeStep.of(
            self.spec,
            self._shown(observation),
            jnp.reshape(reward, 1),
            terminated=terminated,
            truncated=jnp.reshape(is_late, ()) & ~terminated,
        )
        return self._uniform(state), step

    @functools.cached_property
    def _space(self) -> Any:
        with jax.ensure_compile_time_eval():
            space = self.env.action_space(self.params)
        if not hasattr(space, "n") and not hasattr(space, "low"):
            raise GameError(f"Actions must be a Discrete or a Box, not a {type(space).__name__}.")
        return space

    def _reset(self, key: jax.Array) -> tuple[Any, Any]:
        return self.env.reset_env(key, self.params)

    def _step(self, key: jax.Array, state: Any, action: Action) -> tuple[Any, ...]:
        chosen, space = jnp.concatenate([action[head] for head in self.spec.actions]), self._space
        if hasattr(space, "n"):
            return self.env.step_env(key, state, chosen[0], self.params)
        share = chosen.reshape(space.shape) / (BINS - 1)
        return self.env.step_env(
            key, state, (1 - share) * space.low + share * space.high, self.params
        )

    def _is_terminal(self, state: Any) -> Any:
        """Whether the episode would also end here without a time limit."""
        with contextlib.suppress(NotImplementedError, TypeError):
            return self.env.is_terminal(state, self.params.replace(max_steps_in_episode=_NO_LIMIT))
        return False

    def _shown(self, observation: Any) -> Any:
        def fit(x: jax.Array, like: Any) -> jax.Array:
            return x.reshape(1, *like.shape)

        return jax.tree.map(fit, _floats(observation), self.spec.observation)

    def _uniform(self, state: Any) -> Any:
        """A reset's state has Python's numbers, and other types than a step's. A loop needs one."""
        return jax.tree.map(
            lambda x, like: jnp.asarray(x, like.dtype).reshape(like.shape), state, self._state
        )

    @functools.cached_property
    def _state(self) -> Any:
        def stepped(key: jax.Array) -> Any:
            action = dict.fromkeys(self.spec.actions, jnp.zeros(1, jnp.int32))
            return self._step(key, jax.tree.map(jnp.asarray, self._reset(key)[1]), action)[1]

        return jax.eval_shape(stepped, jax.random.key(0))


def _floats(observation: Any) -> Any:
    """An array or a dict of them. Any other pytree becomes a dict."""
    if isinstance(observation, dict):
        return {str(name): _floats(part) for name, part in observation.items()}
    if len(parts := jax.tree.leaves(observation)) > 1:
        return _floats(dict(enumerate(parts)))
    return jnp.atleast_1d(jnp.float32(parts[0]))
