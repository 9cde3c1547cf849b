"""Any PettingZoo parallel environment with two agents as a game."""

import contextlib
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from games import extras, gym, gym_spaces
from games.contract import Action, GameError, Spec, TimeStep


class Zoo:
    """The seats are its `possible_agents`, in order. An episode ends when both are done.

    An observation tells the `seat`, and has the agent's own under `view`. If the agents' spaces
    differ, it has a `view_0` and a `view_1`, of which the other seat's is blank, and each head is
    as wide as either needs. An `action_mask` is read from the observation or the info.
    """

    def __init__(self, make_env: Callable[[], Any]) -> None:
        self.make_env = make_env
        with contextlib.closing(make_env()) as env:
            self.agents = list(env.possible_agents)
            if len(self.agents) != 2:
                raise GameError(f"Expected two agents, but this environment has {self.agents}.")
            self.codes = [gym_spaces.action_code(env.action_space(a)) for a in self.agents]
            self.spaces = [env.observation_space(agent) for agent in self.agents]
            metadata = getattr(env, "metadata", {})
        views = [gym_spaces.observe(space, space.sample()) for space in self.spaces]
        self.blanks = jax.tree.map(np.zeros_like, views)
        shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), views)
        self.keys = ("view", "view") if shapes[0] == shapes[1] else ("view_0", "view_1")
        heads = {head: 1 for code in self.codes for head in code.heads}
        self.spec = Spec(
            observation={"seat": jax.ShapeDtypeStruct((2,), np.float32)}
            | dict(zip(self.keys, shapes, strict=True)),
            actions={head: max(c.heads.get(head, 1) for c in self.codes) for head in heads},
            players=2,
            has_winner=True,
            steps_per_second=float(metadata.get("render_fps") or 15),
        )

    def open(self, seeds: Sequence[int]) -> "_ZooPool":
        return _ZooPool(self, seeds)


def registered(name: str) -> Zoo:
    """One of PettingZoo's own, as `pettingzoo/classic/rps_v2`."""
    extras.load("pettingzoo", "pettingzoo")
    if not all(part.isidentifier() for part in name.split("/")):
        raise GameError(f"{name} is not of the form pettingzoo/classic/rps_v2.")
    try:
        factory = importlib.import_module(name.replace("/", ".")).parallel_env
    except (ImportError, AttributeError) as error:
        if isinstance(error, ImportError) and not (error.name or "").startswith("pettingzoo"):
            raise GameError(f"{name} needs a library that is not installed: {error}") from error
        raise GameError(f"PettingZoo has no parallel environment {name}: {error}") from error
    return Zoo(lambda: factory(render_mode="rgb_array"))


class _ZooPool(gym.EnvironmentPool):
    def __init__(self, game: Zoo, seeds: Sequence[int]) -> None:
        super().__init__(game.make_env, seeds)
        self._game = game

    def _start(self, env: Any, seed: int | None) -> TimeStep:
        observations, infos = env.reset(seed=seed)
        return self._row(env, observations, {}, {}, {}, infos)._replace(valid=np.False_)

    def _play(self, env: Any, action: Action) -> TimeStep:
        chosen = {
            agent: code.decode({head: int(action[head][seat]) for head in code.heads})
            for seat, (agent, code) in enumerate(
                zip(self._game.agents, self._game.codes, strict=True)
            )
            if agent in env.agents
        }
        return self._row(env, *env.step(chosen))

    def _row(
        self, env: Any, seen: dict, rewards: dict, terminated: dict, truncated: dict, infos: dict
    ) -> TimeStep:
        agents = self._game.agents
        done = {agent: bool(terminated.get(agent) or truncated.get(agent)) for agent in env.agents}
        cut = any(truncated.get(agent) and not terminated.get(agent) for agent in agents)
        over = all(done.values())
        seats = [
            self._seat(seat, seen.get(agent), infos.get(agent) or {}, waits=done.get(agent, True))
            for seat, agent in enumerate(agents)
        ]
        observation, legal = jax.tree.map(lambda *leaves: np.stack(leaves), *seats)
        return TimeStep(
            observation=observation,
            reward=np.array([rewards.get(agent, 0) for agent in agents], np.float32).reshape(2),
            terminated=np.bool_(over and not cut),
            truncated=np.bool_(over and cut),
            legal=legal,
            valid=np.True_,
            potential=np.zeros(2, np.float32),
        )

    def _seat(self, seat: int, seen: Any, info: dict, waits: bool) -> tuple[Any, Action]:
        game = self._game
        observation = dict(zip(game.keys, game.blanks, strict=True))
        observation["seat"] = np.eye(2, dtype=np.float32)[seat]
        if seen is not None:
            observation[game.keys[seat]] = gym_spaces.observe(game.spaces[seat], seen)
        offered = {} if waits else game.codes[seat].heads
        legal = {head: np.arange(n) < offered.get(head, 1) for head, n in game.spec.actions.items()}
        source = seen if isinstance(game.spaces[seat], spaces.Dict) and seen else {}
        mask = source.get("action_mask", info.get("action_mask"))
        if mask is not None and "action" in offered and np.any(mask):
            legal["action"][: len(mask)] = np.asarray(mask, bool)
        return observation, legal
