"""Any PettingZoo environment as a game, whether its agents move at once or in turns."""

import contextlib
import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from games.adapters import environment_pool, grouping
from games.adapters.entries import Options
from games.adapters.observations import Reader
from games.adapters.seats import Seat
from games.adapters.teams import Teams
from games.conformance import MAX_PLAYERS
from games.contract import Action, GameError, Spec, TimeStep
from games.errors import naming, suggest
from games.outside import extras
from games.turn_based import TurnBased, turn


@dataclasses.dataclass(frozen=True, eq=False)
class PettingZooGame:
    """Its agents are laid out as `Teams`. An episode ends when all are done.

    An observation also tells the `seat`. An agent whose mask allows nothing waits while another
    moves.

    Attributes:
        objection: Why no new agent should be trained with these sides, if there is a reason.
    """

    make_env: Callable[[], Any]
    name: str
    seats: Mapping[Any, Seat]
    steps_per_second: float
    sides: grouping.Sides
    objection: str = ""

    is_unscaled = True

    @functools.cached_property
    def teams(self) -> Teams:
        shapes = {agent: seat.reading.shapes for agent, seat in self.seats.items()}
        return Teams(self.sides, shapes, {agent: seat.code for agent, seat in self.seats.items()})

    def seat_part(self, mover: int) -> dict[str, np.ndarray]:
        """The part of the observations that tells each player its seat."""
        return {"seat": np.eye(len(self.sides), dtype=np.float32)}

    @functools.cached_property
    def spec(self) -> Spec:
        own = {k: jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for k, x in self.seat_part(0).items()}
        seen = own | self.teams.spec.observation
        return dataclasses.replace(
            self.teams.spec, observation=seen, steps_per_second=self.steps_per_second
        )

    def read_by(self, read: Reader) -> "PettingZooGame":
        seats = {agent: seat.read_by(read) for agent, seat in self.seats.items()}
        return dataclasses.replace(self, seats=seats)

    def notes(self) -> list[str]:
        notes = [grouping.describe(self.sides)]
        notes += dict.fromkeys(note for seat in self.seats.values() for note in seat.notes())
        if any(seat.sources for seat in self.seats.values()):
            notes.append("An agent whose mask allows nothing waits, and is sent its first action.")
        return notes

    def open(self, seeds: Sequence[int]) -> "_PettingZooPool":
        return _PettingZooPool(self, seeds)


class AecGame(PettingZooGame, TurnBased):
    """An environment whose agents take turns. In place of `seat`, an observation has a `turn`."""

    is_unscaled = False

    def seat_part(self, mover: int) -> dict[str, np.ndarray]:
        return {"turn": turn(np.int32(mover), len(self.sides))}

    def describe(self, position: Any, seat: int | None) -> str | None:
        env = position.unwrapped
        if "ansi" not in getattr(env, "metadata", {}).get("render_modes", ()):
            return None
        mode, env.render_mode = env.render_mode, "ansi"
        text, env.render_mode = env.render(), mode
        return text

    def move_names(self, position: Any, seat: int, moves: Sequence[int]) -> list[str]:
        return [*map(str, moves)]

    def open(self, seeds: Sequence[int]) -> "_AecPool":
        return _AecPool(self, seeds)


def adapt(make_env: Callable[[], Any], name: str, options: Options) -> PettingZooGame:
    """The game of the environments that `make_env` returns. Messages call it `name`."""
    with contextlib.closing(make_env()) as env, naming(name):
        agents, about = list(env.possible_agents), getattr(env, "metadata", {})
        if not agents:
            raise GameError("It has no possible_agents.")
        spaces = {x: (env.observation_space(x), env.action_space(x)) for x in agents}
        seats = {agent: Seat.of(*own, options.bins) for agent, own in spaces.items()}
        kind = AecGame if hasattr(env, "agent_iter") else PettingZooGame
    speed = float(about.get("render_fps") or 15)
    apart = kind(make_env, name, seats, speed, grouping.each(agents))
    if kind is AecGame and not about.get("is_parallelizable"):
        if options.teams not in ("", "each") or len(agents) > MAX_PLAYERS:
            raise GameError(
                f"{name}: Agents that must take turns are up to {MAX_PLAYERS} seats, and no teams."
            )
        return apart
    at_once = PettingZooGame(lambda: _parallel(make_env()), name, seats, speed, apart.sides)

    def cooperate() -> bool:
        return len(agents) > 2 and grouping.share_rewards(at_once, if_unpaid=False)

    with naming(name):
        try:
            sides = grouping.sides(agents, options.teams, cooperate)
        except grouping.Ambiguous as error:
            if len(agents) > MAX_PLAYERS:
                raise
            return dataclasses.replace(apart, objection=str(error))  # a stored agent may have seats
    return dataclasses.replace(apart if len(sides) == len(agents) else at_once, sides=sides)


def _parallel(env: Any) -> Any:
    if not hasattr(env, "agent_iter"):
        return env
    return extras.load("pettingzoo.utils", "pettingzoo").aec_to_parallel(env)


def registered(name: str, options: Options) -> PettingZooGame:
    """One in PettingZoo's registry, as `pettingzoo/classic/connect_four_v3` or with `-v3`."""
    library = extras.load("pettingzoo", "pettingzoo")
    own = re.sub(r"_(v\d+)$", r"-\1", name.removeprefix("pettingzoo/"))
    if own.startswith("mpe/"):
        raise GameError(
            "MPE has left PettingZoo. `pip install mpe2`, and name a factory, as in "
            "--game=mpe2.simple_tag_v4:parallel_env."
        )
    if own not in library.aec_registry and own not in library.parallel_registry:
        hint = suggest(own, library.aec_registry, "pettingzoo/")
        raise GameError(f"PettingZoo has no environment {name}.{hint}")
    kind = "parallel" if own in library.parallel_registry else "aec"

    def make() -> Any:
        try:
            return library.make(kind, own, render_mode="rgb_array")
        except library.env_registry.exceptions.FailedToImport as error:
            extra = f"pettingzoo[{own.partition('/')[0]}]"
            raise GameError(f'{name} needs `pip install "{extra}"`: {error.__cause__}') from error

    return adapt(make, name, options)


class _PettingZooPool(environment_pool.EnvironmentPool):
    def __init__(self, game: PettingZooGame, seeds: Sequence[int]) -> None:
        if game.objection:
            raise GameError(f"{game.name}: {game.objection}")
        super().__init__(game.make_env, game.name, list(game.seats.values()), seeds)
        self._game, self._teams = game, game.teams

    def _start(self, env: Any, seed: int | None) -> TimeStep:
        observations, infos = environment_pool.reset(env, seed)
        return self._time_step(env, observations, {}, {}, {}, infos)

    def _play(self, env: Any, action: Action) -> TimeStep:
        live = {*env.agents}
        chosen = {x: self._teams.action(action, x) for x in self._game.seats if x in live}
        return self._time_step(env, *environment_pool.step(env, chosen))

    def _time_step(
        self, env: Any, seen: dict, rewards: dict, terminated: dict, truncated: dict, infos: dict
    ) -> TimeStep:
        seats = self._game.seats
        live = [
            agent for agent in env.agents if not (terminated.get(agent) or truncated.get(agent))
        ]
        cut = any(truncated.get(agent) and not terminated.get(agent) for agent in seats)
        # MPE's few steps are its whole task, and values that bootstrap past them can diverge.
        cut &= not type(getattr(env, "unwrapped", env)).__module__.startswith("mpe2.")
        moves = self._moves(env, live, seen, infos)
        mover = next((self._teams.places[agent][0] for agent in moves), -1)
        views = {x: seats[x].observe(seen[x]) for x in seats if seen.get(x) is not None}
        paid = {x: environment_pool.number(rewards[x]) for x in seats if x in rewards}
        return TimeStep(
            observation=self._teams.views(views) | self._game.seat_part(mover),
            reward=self._teams.means(paid),
            terminated=np.bool_(not live and not cut),
            truncated=np.bool_(not live and cut),
            legal=self._teams.legal(moves),
            valid=np.True_,
            potential=np.zeros(len(self._teams.sides), np.float32),
        )

    def _moves(self, env: Any, live: list, seen: dict, infos: dict) -> dict[Any, Action]:
        """The legal actions of the agents that do not wait."""
        seats, asked = self._game.seats, _asked(env, live)
        legal = {
            agent: seats[agent].legal(seen.get(agent), infos.get(agent) or {}, asked.get(agent))
            for agent in live
        }
        movers = [agent for agent in live if any(head.any() for head in legal[agent].values())]
        return {agent: seats[agent].playable(legal[agent]) for agent in movers or live}


class _AecPool(_PettingZooPool):
    """An agent is paid when it is next asked, as in PettingZoo's own loop over `agent_iter`."""

    def __init__(self, game: PettingZooGame, seeds: Sequence[int]) -> None:
        super().__init__(game, seeds)
        self._generators: dict[int, np.random.Generator] = {}

    def position(self, index: int) -> Any:
        return self._envs[index]

    def _start(self, env: Any, seed: int | None) -> TimeStep:
        # Some environments, such as Hanabi, forget their seed at the next reset.
        if seed is not None:
            self._generators[id(env)] = np.random.default_rng(seed)
        env.reset(seed=int(self._generators[id(env)].integers(2**31)))
        step = self._next_turn(env)
        return step._replace(reward=np.zeros_like(step.reward))

    def _play(self, env: Any, action: Action) -> TimeStep:
        env.step(self._teams.action(action, env.agent_selection))
        return self._next_turn(env)

    def _next_turn(self, env: Any) -> TimeStep:
        """Passes over the agents that are done, up to one that can move."""
        seen, rewards, terminated, truncated, infos = told = tuple(
            dict[Any, Any]() for _ in range(5)
        )
        while env.agents:
            if (agent := env.agent_selection) in seen:
                raise GameError(f"{agent} is done, but `step(None)` left it in `agents`.")
            for each, value in zip(told, env.last(), strict=True):
                each[agent] = value
            if not (terminated[agent] or truncated[agent]):
                break
            env.step(None)
        seen |= {agent: env.observe(agent) for agent in env.agents if agent not in seen}
        return self._time_step(env, seen, rewards, terminated, truncated, infos)

    def _moves(self, env: Any, live: list, seen: dict, infos: dict) -> dict[Any, Action]:
        return super()._moves(env, live and [env.agent_selection], seen, infos)


def _asked(env: Any, agents: list) -> Mapping[Any, Any]:
    """Each agent's mask from `action_masks()`, or from `action_masks(agent)`."""
    offer = getattr(env, "action_masks", None)
    if offer is None or not agents:
        return {}
    if callable(offer) and inspect.signature(offer).parameters:
        return {agent: offer(agent) for agent in agents}
    masks = offer() if callable(offer) else offer
    if not isinstance(masks, Mapping):
        raise GameError("action_masks() must return a dict with a mask for each agent.")
    return masks
