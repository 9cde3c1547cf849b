"""Craftax-Classic on envpool, with the rewards and the end of MineRL's ObtainDiamond.

Matthews et al., "Craftax: A Lightning-Fast Benchmark for Open-Ended Reinforcement Learning".
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from games.contract import Action, Spec, TimeStep
from games.diamond import bot, rewards, symbols
from games.outside import extras
from games.pools import cores


@dataclasses.dataclass(frozen=True)
class ObtainDiamond:
    """An episode ends at a diamond or at death, and is cut after `max_steps`.

    Attributes:
        parts: Of `symbols.PARTS`, those that the player sees.
    """

    parts: tuple[str, ...] = symbols.OBSERVATIONS["symbolic"]
    max_steps: int = 10_000

    @property
    def spec(self) -> Spec:
        return Spec(
            observation={part: symbols.PARTS[part] for part in self.parts},
            actions={"action": len(symbols.Act)},
            steps_per_second=8,
            milestones=rewards.MILESTONES,
        )

    @property
    def for_bot(self) -> "ObtainDiamond":
        """The same game, showing also the symbols that the bot reads."""
        parts = dict.fromkeys(self.parts + symbols.OBSERVATIONS["symbolic"])
        return dataclasses.replace(self, parts=tuple(parts))

    def open(self, seeds: Sequence[int]) -> "_Pool":
        return _Pool(self, seeds)

    def scripted(self, step: TimeStep) -> Action:
        """For a step of `for_bot`."""
        return {"action": bot.choose(**{k: step.observation[k][0] for k in bot.READS})[None]}


class _Pool:
    """Pictures do not give the inventory, so they come from twin worlds with the same seeds."""

    def __init__(self, game: ObtainDiamond, seeds: Sequence[int]) -> None:
        def worlds(kind: str) -> Any:
            return extras.envpool().make(
                f"Craftax-Classic-{kind}-v1",
                env_type="gymnasium",
                num_envs=len(seeds),
                num_threads=min(len(seeds), cores()),
                seed=list(seeds),
                max_episode_steps=game.max_steps,
                render_mode="rgb_array",
            )

        self._parts, count = game.parts, len(seeds)
        self._worlds = [worlds("Symbolic")] + [worlds("Pixels") for _ in {"pixels"} & {*game.parts}]
        self._seen = [np.zeros((count, *w.observation_space.shape), "f4") for w in self._worlds]
        self._paid = np.zeros((count, len(rewards.MILESTONES)), bool)
        self._ended = np.ones(count, bool)
        self._legal = {"action": np.ones((count, 1, len(symbols.Act)), bool)}

    def reset(self) -> TimeStep:
        self._ended[:] = True
        return self.step({"action": np.zeros((len(self._ended), 1), int)})

    def step(self, action: Action) -> TimeStep:
        return self.step_only(action, np.ones_like(self._ended))

    def step_only(self, action: Action, moving: np.ndarray) -> TimeStep:
        act, before = np.asarray(action["action"], np.int32)[:, 0], symbols.counts(self._seen[0])
        starting, playing = moving & self._ended, moving & ~self._ended
        dead, late = self._advance(act, starting, playing)

        new = rewards.obtained(before, act, symbols.counts(self._seen[0]))
        new &= playing[:, None] & ~self._paid
        self._paid = (self._paid | new) & ~starting[:, None]
        terminated = dead | new[:, -1]
        self._ended = np.where(moving, terminated | late, self._ended)

        seen = symbols.split(self._seen[0])
        if "pixels" in self._parts:
            seen["pixels"] = np.rint(255 * self._seen[1]).astype(np.uint8)
        return TimeStep(
            observation={part: seen[part][:, None] for part in self._parts},
            reward=(new @ rewards.PRICES)[:, None],
            terminated=terminated,
            truncated=late & ~terminated,
            legal=self._legal,
            valid=~starting,
            potential=np.zeros((len(act), 1), np.float32),
        )

    def render(self) -> np.ndarray:
        return self._worlds[0].render(env_ids=np.zeros(1, np.int32))[0]

    def close(self) -> None:
        for world in self._worlds:
            world.close()

    def _advance(self, act: np.ndarray, starting: np.ndarray, playing: np.ndarray) -> np.ndarray:
        """Updates `_seen`, and returns who has died and who has run out of time."""
        ends = np.zeros((2, len(act)), bool)
        for world, seen in zip(self._worlds, self._seen, strict=True):
            if len(ids := np.flatnonzero(starting).astype(np.int32)):
                observation, info = world.reset(ids)
                seen[info["env_id"]] = observation
            if len(ids := np.flatnonzero(playing).astype(np.int32)):
                observation, _, dead, late, info = world.step(act[ids], ids)
                seen[info["env_id"]], ends[:, info["env_id"]] = observation, (dead, late)
        return ends
