"""gymnax's environments, which compile into a trainer like our own games."""

import contextlib
import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from games.adapters import actions, jax_environments
from games.adapters.entries import Options
from games.adapters.jax_environments import floats, shaped_as
from games.contract import Action, GameError, Spec, TimeStep
from games.errors import naming, suggest
from games.outside import extras, factories

PREFIX = "gymnax/"
_NO_LIMIT = 2**30


def registered(name: str, options: Options) -> "GymnaxGame":
    """As `gymnax/Catch-bsuite(rows=5)`. An argument is a parameter, or else the constructor's."""
    gymnax, plain = extras.load("gymnax", "gymnax"), factories.without_arguments(name)
    if (own := plain.removeprefix(PREFIX)) not in gymnax.registered_envs:
        hint = suggest(own, gymnax.registered_envs, PREFIX)
        raise GameError(f"gymnax has no environment {own}.{hint}")
    given = factories.keywords(name, GameError)
    try:
        fields = vars(gymnax.make(own)[1])
        env, params = gymnax.make(own, **{k: x for k, x in given.items() if k not in fields})
    except TypeError as error:
        raise GameError(f"{name}: {error}. Its parameters are {', '.join(fields)}.") from None
    except OSError as error:  # one of them downloads its data
        raise GameError(f"gymnax could not make {own}: {error}") from None
    params = params.replace(**{k: x for k, x in given.items() if k in fields})
    return adapt(env, params, name, options.bins)


def adapt(env: Any, params: Any, name: str, bins: int = 0) -> "GymnaxGame":
    """The game of an environment with these parameters, or with None its default ones."""
    with naming(name), jax_environments.tracing("gymnax"):
        if not hasattr(type(env), "step_env"):
            raise GameError(jax_environments.NO_WRAPPERS)
        params = env.default_params if params is None else params
        space = jax_environments.as_gymnasium(env.action_space(params))
        game = GymnaxGame(env, params, actions.action_code(space, bins))
        jax.eval_shape(game.init, jax.random.key(0))
    return game


@dataclasses.dataclass(frozen=True, eq=False)
class GymnaxGame:
    """It calls `step_env`, because `step` has already restarted a game that has ended."""

    env: Any
    params: Any
    code: actions.ActionCode

    is_unscaled = True

    @functools.cached_property
    def spec(self) -> Spec:
        """Some environments declare other shapes than they give, so these come from a step."""
        seen, *_, info = self._stepped
        names = [name for name, x in info.items() if getattr(x, "size", 0) == 1]
        info = tuple(name for name in names if name != "discount")
        return Spec(observation=seen, actions=self.code.heads, bounds=self.code.bounds, info=info)

    def init(self, key: jax.Array) -> tuple[Any, TimeStep]:
        observation, state = self.env.reset_env(key, self.params)
        return shaped_as(state, self._stepped[1]), TimeStep.of(self.spec, self._shown(observation))

    def step(self, state: Any, action: Action, key: jax.Array) -> tuple[Any, TimeStep]:
        observation, state, reward, done, info = self._step(key, state, action)
        is_late = state.time >= getattr(self.params, "max_steps_in_episode", _NO_LIMIT)
        terminated = jnp.reshape(done & (~is_late | self._is_terminal(state)), ())
        step = TimeStep.of(
            self.spec,
            self._shown(observation),
            jnp.reshape(reward, 1),
            terminated=terminated,
            truncated=jnp.reshape(is_late, ()) & ~terminated,
            info=jnp.array([[jnp.float32(info[name]).reshape(()) for name in self.spec.info]]),
        )
        return shaped_as(state, self._stepped[1]), step

    def render(self, state: Any) -> np.ndarray | None:
        """MinAtar's renderer needs seaborn, so each of its channels gets a colour here."""
        if "minatar" not in type(self.env).__module__:
            return jax_environments.picture(lambda: self.env.render(state, self.params)[0])
        cells = np.asarray(self.env.get_obs(state)) > 0
        channel = (cells * np.arange(1, 1 + cells.shape[-1])).max(axis=-1, keepdims=True)
        return np.uint8(channel * [97, 173, 229] % 256).repeat(24, axis=0).repeat(24, axis=1)

    def _step(self, key: jax.Array, state: Any, action: Action) -> tuple[Any, ...]:
        chosen = self.code.decode({head: jnp.asarray(x)[0] for head, x in action.items()})
        observation, *rest = self.env.step_env(key, state, chosen, self.params)
        return floats(observation), *rest

    @functools.cached_property
    def _stepped(self) -> tuple[Any, ...]:
        """The shapes of a reset's observation, and of the rest of what a step returns."""
        blank = Spec(observation=None, actions=self.code.heads, bounds=self.code.bounds)

        def stepped(key: jax.Array) -> tuple[Any, ...]:
            seen, state = jax.tree.map(jnp.asarray, self.env.reset_env(key, self.params))
            return floats(seen), *self._step(key, state, blank.blank_action(1))[1:]

        return jax.eval_shape(stepped, jax.random.key(0))

    def _is_terminal(self, state: Any) -> Any:
        """Whether the episode would also end here without a time limit."""
        with contextlib.suppress(NotImplementedError, TypeError):
            return self.env.is_terminal(state, self.params.replace(max_steps_in_episode=_NO_LIMIT))
        return False

    def _shown(self, observation: Any) -> Any:
        return jax.tree.map(
            lambda x: x[None], shaped_as(floats(observation), self.spec.observation)
        )
