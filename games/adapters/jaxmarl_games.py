"""JaxMARL's environments, which compile into a trainer like our own games."""

import contextlib
import dataclasses
import functools
import inspect
import io
import re
import sys
from collections.abc import Mapping
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from games.adapters import actions, grouping, jax_environments
from games.adapters.entries import Options
from games.adapters.jax_environments import floats, shaped_as
from games.adapters.teams import Teams
from games.contract import Action, GameError, Spec, TimeStep
from games.errors import naming, suggest
from games.outside import extras, factories

PREFIX = "jaxmarl/"
_COOPERATIVE = ("hanabi", "overcooked")  # random play may earn nothing that would show it


def library() -> Any:
    """The module. Its import prints, and replaces a notebook's streams by the process's own."""
    silent = io.StringIO()
    with mock.patch.multiple(sys, stdout=silent, __stdout__=silent, stderr=sys.stderr):
        return extras.load("jaxmarl", "jaxmarl")


def registered(name: str, options: Options) -> "JaxMarlGame":
    """As `jaxmarl/MPE_simple_tag_v3(num_obs=0)`, or `jaxmarl/SMAX(scenario=2s3z)` for a map."""
    jaxmarl, own = library(), factories.without_arguments(name).removeprefix(PREFIX)
    if own not in jaxmarl.registered_envs:
        hint = suggest(own, jaxmarl.registered_envs, PREFIX)
        raise GameError(f"JaxMARL has no environment {own}.{hint}")
    given = factories.keywords(re.sub(r"(?<=scenario=)(\w+)", r"'\1'", name), GameError)
    if isinstance(scenario := given.get("scenario"), str) and "SMAX" in own:
        maps = jaxmarl.environments.smax.smax_env.MAP_NAME_TO_SCENARIO
        if scenario not in maps:
            raise GameError(f"SMAX has no scenario {scenario}; it has {', '.join(maps)}.")
        given["scenario"] = maps[scenario]
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            env = jaxmarl.make(own, **given)
    except Exception as error:  # each environment has its own
        raise GameError(f"JaxMARL could not make {name}: {error!r}") from None
    return adapt(env, name, options)


def adapt(env: Any, name: str, options: Options) -> "JaxMarlGame":
    """The game of an environment. Messages call it `name`."""
    with naming(name), jax_environments.tracing("JaxMARL"):
        if not hasattr(type(env), "step_env"):
            raise GameError(jax_environments.NO_WRAPPERS)
        agents = [*env.agents]
        apart = JaxMarlGame(env, grouping.each(agents), options.bins)
        if hasattr(env, "num_allies") and not options.teams:
            sides = [agents[: env.num_allies], agents[env.num_allies :]]
            game: JaxMarlGame = Smax(env, [*filter(None, sides)], options.bins)
        else:
            is_known = any(each in type(env).__module__ for each in _COOPERATIVE)
            cooperate = functools.partial(grouping.share_rewards, apart, if_unpaid=is_known)
            game = dataclasses.replace(
                apart, sides=grouping.sides(agents, options.teams, cooperate)
            )
        jax.eval_shape(game.init, jax.random.key(0))
    return game


@dataclasses.dataclass(frozen=True, eq=False)
class JaxMarlGame:
    """Its agents are laid out as `Teams`, beside their `seat` and a team's `state` of the world.

    It calls `step_env`, because `step` has already restarted a game that has ended.

    Attributes:
        whole: If its sides are only the first of another game's, the layout of that game.
    """

    env: Any
    sides: grouping.Sides
    bins: int
    whole: Teams | None = None

    is_unscaled = True

    @functools.cached_property
    def teams(self) -> Teams:
        if self.whole:
            return dataclasses.replace(self.whole, shown=len(self.sides))
        seen = jax.eval_shape(lambda key: self._views(self.env.reset(key)[0]), jax.random.key(0))
        with jax.ensure_compile_time_eval():
            spaces = {x: jax_environments.as_gymnasium(self.env.action_space(x)) for x in seen}
        codes = {agent: actions.action_code(space, self.bins) for agent, space in spaces.items()}
        return Teams(self.sides, seen, codes)

    @functools.cached_property
    def spec(self) -> Spec:
        seen = jax.eval_shape(lambda key: self._shown(self.env.reset(key)[0]), jax.random.key(0))
        seen = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), seen)
        info = tuple(self._stepped[1])
        return dataclasses.replace(
            self.teams.spec, observation=seen, info=info, steps_per_second=5.0
        )

    def init(self, key: jax.Array) -> tuple[Any, TimeStep]:
        seen, state = self.env.reset(key)
        state = shaped_as(state, self._stepped[0])
        return state, TimeStep.of(self.spec, self._shown(seen), legal=self._legal(state, {}))

    def step(self, state: Any, action: Action, key: jax.Array) -> tuple[Any, TimeStep]:
        seen, state, rewards, done, info = self._step(key, state, action)
        is_over, done = done["__all__"], self._by_agent(done)
        is_cut, figures = is_over & self._is_late(state), self._figures(state, info)
        step = TimeStep.of(
            self.spec,
            self._shown(seen),
            self.teams.means(self._by_agent(rewards), jnp),
            terminated=is_over & ~is_cut,
            truncated=is_cut,
            legal=self._legal(state, {agent: x & ~is_over for agent, x in done.items()}),
            potential=self._potential(state),
            info=jnp.array([figures[name] for name in self.spec.info]).T,
        )
        return shaped_as(state, self._stepped[0]), step

    def render(self, state: Any) -> np.ndarray | None:
        mpe = library().environments.mpe
        if isinstance(self.env, mpe.SimpleMPE):
            return jax_environments.picture(lambda: mpe.MPEVisualizer(self.env, [state]).fig)
        return jax_environments.picture(lambda: self.env.render(state))

    def notes(self) -> list[str]:
        return [grouping.describe(self.sides)]

    def _step(self, key: jax.Array, state: Any, action: Action) -> tuple[Any, ...]:
        action = jax.tree.map(jnp.asarray, action)
        chosen: Any = {agent: self.teams.action(action, agent) for agent in self.env.agents}
        is_listed = not isinstance(self.env.agents[0], str)
        return self.env.step_env(key, state, [*chosen.values()] if is_listed else chosen)

    @functools.cached_property
    def _stepped(self) -> tuple[Any, dict[str, Any]]:
        """The shapes of the state after a step, and of the figures of its info."""

        def stepped(key: jax.Array) -> Any:
            blank = self.teams.spec.blank_action(len(self.sides))
            _, state, *_, info = self._step(key, self.env.reset(key)[1], blank)
            return state, self._figures(state, info)

        return jax.eval_shape(stepped, jax.random.key(0))

    def _by_agent(self, values: Any) -> dict[Any, Any]:
        """Some environments give an array in place of a dict, or number their agents otherwise."""
        if not isinstance(values, Mapping):
            return dict(zip(self.env.agents, values, strict=True))
        named = {str(key): x for key, x in values.items()}
        return {agent: named[str(agent)] for agent in self.env.agents if str(agent) in named}

    def _views(self, seen: Any) -> dict[Any, Any]:
        """One environment has a dict of parts, each with a row for each agent."""
        views = self._by_agent(seen) or {
            agent: {part: x[i] for part, x in seen.items()}
            for i, agent in enumerate(self.env.agents)
        }
        return {agent: floats(x) for agent, x in views.items()}

    def _shown(self, seen: Any) -> dict[str, Any]:
        players = len(self.sides)
        shown = self.teams.views(
            {x: shaped_as(v, self.teams.shapes[x]) for x, v in self._views(seen).items()}, jnp
        )
        if self.teams.spec.agents and isinstance(seen, Mapping) and "world_state" in seen:
            shown["state"] = jnp.stack([floats(seen["world_state"])] * players)
        return shown | {"seat": jnp.eye(players, len(self.teams.sides))}

    def _legal(self, state: Any, is_done: Mapping[Any, Any]) -> Action:
        """An agent that is done keeps only its first legal choice, so nothing is learnt from it."""
        masks, moves = self._masks(state), {}
        for agent in self.env.agents:
            code, done, own = self.teams.codes[agent], is_done.get(agent, False), {}
            for head, size in code.heads.items():
                is_masked = not code.bounds and [*code.heads.values()] == [
                    np.size(masks.get(agent, ()))
                ]
                row = masks[agent].reshape(size) > 0 if is_masked else jnp.ones(size, bool)
                first = (jnp.arange(size) == row.argmax()) & (head not in code.bounds)
                own[head] = jnp.where(done, first, row | first)
            moves[agent] = own
        return self.teams.legal(moves, jnp)

    def _masks(self, state: Any) -> dict[Any, Any]:
        for method in ("get_avail_actions", "get_legal_moves"):
            with contextlib.suppress(NotImplementedError):
                if hasattr(self.env, method):
                    return self._by_agent(getattr(self.env, method)(state))
        return {}

    def _is_late(self, state: Any) -> Any:
        """Whether an end here is one by the time limit.

        MPE's few steps are its whole task. A value beyond them is never learnt, and it diverges.
        """
        if isinstance(self.env, library().environments.mpe.SimpleMPE):
            return False
        clock = getattr(state, "step", getattr(state, "time", None))
        limit = getattr(self.env, "max_steps", None)
        return False if clock is None or limit is None else jnp.all(clock >= limit)

    def _potential(self, state: Any) -> Any:
        return None

    def _figures(self, state: Any, info: Mapping[str, Any]) -> dict[str, Any]:
        """`{name: [P]}`, of each entry that is one number, or one for each agent."""
        found = {}
        for name, x in info.items():
            if jnp.isscalar(x):
                found[name] = jnp.full(len(self.sides), x, jnp.float32)
            elif isinstance(x, Mapping) or getattr(x, "shape", None) == (len(self.env.agents),):
                each = self._by_agent(x)
                if each and all(map(jnp.isscalar, each.values())):
                    found[name] = self.teams.means(each, jnp)
        return found


class Smax(JaxMarlGame):
    """SMAX pays each side for its damage, so the side that is left standing is judged to win."""

    @functools.cached_property
    def spec(self) -> Spec:
        return dataclasses.replace(super().spec, has_winner=True, judged=True)

    @functools.cached_property
    def solo(self) -> "Smax | None":
        """The first side against the built-in bot."""
        smax, env = library().environments.smax, self.env
        if type(env) is not smax.SMAX:
            return None
        given = {name: getattr(env, name) for name in inspect.signature(smax.SMAX).parameters}
        if env.scenario is not None:
            drawn = env.smacv2_position_generation, env.smacv2_unit_type_generation
            given["scenario"] = smax.Scenario(env.scenario, env.num_allies, env.num_enemies, *drawn)
        with jax.ensure_compile_time_eval():
            return Smax(smax.HeuristicEnemySMAX(**given), self.sides[:1], self.bins, self.teams)

    def render(self, state: Any) -> np.ndarray | None:
        def draw() -> Any:
            from matplotlib.figure import Figure

            battle, idle = getattr(state, "state", state), dict.fromkeys(self.env.agent_ids, 0)
            env = getattr(self.env, "_env", self.env)
            env.init_render((figure := Figure((5, 5))).add_subplot(), (None, battle, idle), 0, 0)
            return figure

        return jax_environments.picture(draw)

    def _standing(self, state: Any) -> jax.Array:
        alive, allies = getattr(state, "state", state).unit_alive, self.env.num_allies
        return jnp.stack([alive[:allies].any(), alive[allies:].any()])

    def _is_late(self, state: Any) -> Any:
        return self._standing(state).all()

    def _potential(self, state: Any) -> Any:
        standing = jnp.float32(self._standing(state))
        return (standing - standing[::-1])[: len(self.sides)]

    def _figures(self, state: Any, info: Mapping[str, Any]) -> dict[str, Any]:
        return {"won_battle": 1.0 * (self._potential(state) > 0)}
