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

from games.adapters import environment_pool
from games.adapters.observations import Reader
from games.adapters.seats import Seat
from games.conformance import MAX_PLAYERS
from games.contract import Action, GameError, Spec, TimeStep
from games.errors import suggest
from games.outside import extras
from games.turn_based import TurnBased, turn


@dataclasses.dataclass(frozen=True, eq=False)
class PettingZooGame:
    """The seats are its `possible_agents`, in order. An episode ends when all are done.

    An observation tells the `seat`, and has the agent's own under `view`. If the agents' spaces
    differ, it has a `view_0`, a `view_1` and so on, of which the other seats' are blank, and each
    head is as wide as any needs. An agent whose mask allows nothing waits while another moves.
    """

    make_env: Callable[[], Any]
    name: str
    seats: Mapping[Any, Seat]
    steps_per_second: float

    @functools.cached_property
    def views(self) -> dict[Any, str]:
        """Each agent's part of the observation."""
        first, *others = (seat.reading.shapes for seat in self.seats.values())
        alike = all(shapes == first for shapes in others)
        return {agent: "view" if alike else f"view_{i}" for i, agent in enumerate(self.seats)}

    def seat_part(self, index: int, mover: int) -> dict[str, np.ndarray]:
        """The part of an observation that tells a player its seat."""
        return {"seat": np.eye(len(self.seats), dtype=np.float32)[index]}

    @functools.cached_property
    def spec(self) -> Spec:
        heads = [seat.code.heads for seat in self.seats.values()]
        names = [head for own in heads for head in own]
        return Spec(
            observation={
                k: jax.ShapeDtypeStruct(x.shape, x.dtype) for k, x in self.seat_part(0, 0).items()
            }
            | {self.views[agent]: seat.reading.shapes for agent, seat in self.seats.items()},
            actions={head: max(own.get(head, 1) for own in heads) for head in names},
            players=len(self.seats),
            has_winner=True,
            steps_per_second=self.steps_per_second,
        )

    def read_by(self, read: Reader) -> "PettingZooGame":
        seats = {agent: seat.read_by(read) for agent, seat in self.seats.items()}
        return dataclasses.replace(self, seats=seats)

    def notes(self) -> list[str]:
        notes = [f"The seats are {' and '.join(map(str, self.seats))}, in that order."]
        notes += dict.fromkeys(note for seat in self.seats.values() for note in seat.notes())
        if any(seat.sources for seat in self.seats.values()):
            notes.append("An agent whose mask allows nothing waits, and is sent its first action.")
        return notes

    def open(self, seeds: Sequence[int]) -> "_PettingZooPool":
        return _PettingZooPool(self, seeds)


class AecGame(PettingZooGame, TurnBased):
    """An environment whose agents take turns. In place of `seat`, an observation has a `turn`."""

    def seat_part(self, index: int, mover: int) -> dict[str, np.ndarray]:
        return {"turn": turn(np.int32(mover), len(self.seats))[index]}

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


def adapt(make_env: Callable[[], Any], name: str) -> PettingZooGame:
    """The game of the environments that `make_env` returns. Messages call it `name`."""
    with contextlib.closing(make_env()) as env, environment_pool.naming(name):
        agents = list(env.possible_agents)
        if not 2 <= len(agents) <= MAX_PLAYERS:
            raise GameError(f"Expected from 2 to {MAX_PLAYERS} agents, but it has {len(agents)}.")
        seats = {
            each: Seat.of(env.observation_space(each), env.action_space(each)) for each in agents
        }
        speed = getattr(env, "metadata", {}).get("render_fps") or 15
        kind = AecGame if hasattr(env, "agent_iter") else PettingZooGame
    return kind(make_env, name, seats, float(speed))


def registered(name: str) -> PettingZooGame:
    """One in PettingZoo's registry, as `pettingzoo/classic/connect_four_v3` or with `-v3`."""
    library = extras.load("pettingzoo", "pettingzoo")
    own = re.sub(r"_(v\d+)$", r"-\1", name.removeprefix("pettingzoo/"))
    if moved := re.fullmatch(r"mpe/(\w+)-(v\d+)", own):
        factory = f"mpe2.{moved[1]}_{moved[2]}:parallel_env"
        raise GameError(f"MPE has left PettingZoo: `pip install mpe2`, and use --game={factory}.")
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

    return adapt(make, name)


class _PettingZooPool(environment_pool.EnvironmentPool):
    def __init__(self, game: PettingZooGame, seeds: Sequence[int]) -> None:
        super().__init__(game.make_env, game.name, list(game.seats.values()), seeds)
        self._game = game
        self._blank = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), game.spec.observation)

    def _start(self, env: Any, seed: int | None) -> TimeStep:
        observations, infos = environment_pool.reset(env, seed)
        return self._time_step(env, observations, {}, {}, {}, infos)

    def _play(self, env: Any, action: Action) -> TimeStep:
        chosen = {
            agent: seat.code.decode({head: int(action[head][index]) for head in seat.code.heads})
            for index, (agent, seat) in enumerate(self._game.seats.items())
            if agent in env.agents
        }
        return self._time_step(env, *environment_pool.step(env, chosen))

    def _time_step(
        self, env: Any, seen: dict, rewards: dict, terminated: dict, truncated: dict, infos: dict
    ) -> TimeStep:
        agents = list(self._game.seats)
        live = [
            agent for agent in env.agents if not (terminated.get(agent) or truncated.get(agent))
        ]
        cut = any(truncated.get(agent) and not terminated.get(agent) for agent in agents)
        moves = self._moves(env, live, seen, infos)
        mover = next(map(agents.index, moves), -1)
        rows = [
            (
                self._observation(agent, seen.get(agent)) | self._game.seat_part(index, mover),
                self._padded(moves.get(agent, {})),
            )
            for index, agent in enumerate(agents)
        ]
        observation, legal = jax.tree.map(lambda *leaves: np.stack(leaves), *rows)
        return TimeStep(
            observation=observation,
            reward=np.array([environment_pool.number(rewards.get(agent, 0)) for agent in agents]),
            terminated=np.bool_(not live and not cut),
            truncated=np.bool_(not live and cut),
            legal=legal,
            valid=np.True_,
            potential=np.zeros(len(agents), np.float32),
        )

    def _observation(self, agent: Any, seen: Any) -> dict[str, Any]:
        observation = dict(self._blank)
        if seen is not None:
            observation[self._game.views[agent]] = self._game.seats[agent].observe(seen)
        return observation

    def _moves(self, env: Any, live: list, seen: dict, infos: dict) -> dict[Any, Action]:
        """The legal actions of the agents that do not wait."""
        seats, asked = self._game.seats, _asked(env, live)
        legal = {
            agent: seats[agent].legal(seen.get(agent), infos.get(agent) or {}, asked.get(agent))
            for agent in live
        }
        movers = [agent for agent in live if any(head.any() for head in legal[agent].values())]
        return {agent: seats[agent].playable(legal[agent]) for agent in movers or live}

    def _padded(self, legal: Action) -> Action:
        """As wide as the spec. A head that the agent does not use allows its first choice."""
        padded = {head: np.zeros(size, bool) for head, size in self._game.spec.actions.items()}
        for head, row in padded.items():
            own = legal.get(head, [True])
            row[: len(own)] = own
        return padded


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
        index = [*self._game.seats].index(env.agent_selection)
        code = self._game.seats[env.agent_selection].code
        env.step(code.decode({head: int(action[head][index]) for head in code.heads}))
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
