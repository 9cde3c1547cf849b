"""A game's file under the contract, with one emulator in each process."""

import functools
import random
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from games.contract import Action, GameError, Spec, TimeStep
from games.n64 import core, files
from games.n64.match import Row
from games.n64.reading import Reader
from games.n64.worker import Lost, Worker
from games.people.pads import Pad
from games.pools import cores

MAX_WORKERS = 256
_MAX_LOSSES = 5
"""In a row, of one game's episodes."""


class N64:
    """A .toml file, or a shipped one by its name. It has a `solo` if its file names one."""

    at_once = 10

    def __init__(self, name: str, observation: str = "", with_solo: bool = True) -> None:
        core.library()
        self.description = game = files.describe(name)
        files.read_rom(game)
        if game.state:
            files.read_state(Path(game.state))
        self.pixels, self._heads = observation == "pixels", game.heads()
        seen: Any = jax.ShapeDtypeStruct((Reader(game).size,), np.float32)
        if self.pixels:
            frames = jax.ShapeDtypeStruct((*game.picture, 6), np.uint8)
            seen = {"pixels": frames, "seat": jax.ShapeDtypeStruct((2,), bool)}
        self.spec = Spec(
            observation=seen,
            actions={head: len(pads) for head, pads in self._heads.items()},
            players=game.players,
            has_winner=bool(game.winner),
            judged=bool(game.winner),
            steps_per_second=core.FRAMES_PER_SECOND / game.frame_skip,
        )
        if game.solo and game.players == 2 and with_solo:
            self.solo = N64(game.solo, observation, with_solo=False)
            if (self.solo.spec.observation, self.solo.spec.actions) != (seen, self.spec.actions):
                raise GameError(f"{name} and its solo differ in observations or actions.")

    def open(self, seeds: Sequence[int]) -> "_Pool":
        if len(seeds) > MAX_WORKERS:
            raise GameError(f"Each Nintendo 64 is a process, and the limit is {MAX_WORKERS}.")
        return _Pool(self, seeds)

    def action_for(self, pad: Pad, seat: int) -> dict[str, int]:
        """The choices that come nearest to what a person holds."""
        return {head: pad.nearest(pads) for head, pads in self._heads.items()}


class _Pool:
    """It has one of `workers` for each game. A lost one is replaced, and its episode is cut."""

    def __init__(self, game: N64, seeds: Sequence[int]) -> None:
        self._game, count = game, len(seeds)
        self._rngs, self._losses = [random.Random(seed) for seed in seeds], [0] * count
        self._has_spare_core = count < cores()
        self._rows: list[Any] = [None] * count
        self._playing = [*range(count)]
        seats = (count, game.spec.players)
        self._legal = {head: np.ones((*seats, n), bool) for head, n in game.spec.actions.items()}
        self._new_worker = functools.partial(Worker, game.description, game.pixels)
        self.workers = [self._new_worker() for _ in seeds]
        try:
            for worker in self.workers:
                _await_boot(worker)
        except BaseException:
            self.close()
            raise

    def reset(self) -> TimeStep:
        return self._play([None] * len(self.workers))

    def step(self, action: Action) -> TimeStep:
        heads = [np.asarray(action[head]).tolist() for head in self._legal]
        ended = [row.terminated or row.truncated for row in self._rows]
        choices = [[*zip(*game, strict=True)] for game in zip(*heads, strict=True)]
        return self._play([None if end else own for end, own in zip(ended, choices, strict=True)])

    def retire(self, games: np.ndarray) -> None:
        self._playing = np.flatnonzero(~games).tolist()

    def save(self, index: int) -> Any:
        return self._ask(self.workers[index], "save"), self._rows[index]

    def restore(self, saved: Any) -> None:
        for worker in self.workers:
            self._ask(worker, "restore", saved[0])
        self._rows = [saved[1]] * len(self.workers)

    def render(self) -> np.ndarray:
        return np.asarray(self._ask(self.workers[0], "render"))

    def close(self) -> None:
        for worker in self.workers:
            worker.close()

    def _ask(self, worker: Worker, *command: Any) -> Any:
        worker.send(*command)
        try:
            return worker.receive()
        except Lost as lost:
            raise GameError(f"The emulator {lost} when asked to {command[0]}.") from None

    def _play(self, choices: Sequence[Any]) -> TimeStep:
        """None starts an episode. All are sent before any is awaited, so they run side by side."""
        for index in self._playing:
            worker, rng, own = self.workers[index], self._rngs[index], choices[index]
            worker.send(*(("reset", rng.getrandbits(63)) if own is None else ("step", own)))
        for index in self._playing:
            self._rows[index] = self._receive(index, choices[index] is None)
        seen, rewards, leads, terminated, truncated = zip(*self._rows, strict=True)
        return TimeStep(
            observation=self._observation(b"".join(seen)),
            reward=np.array(rewards, np.float32),
            terminated=np.array(terminated),
            truncated=np.array(truncated),
            legal=self._legal,
            valid=np.array([own is not None for own in choices]),
            potential=np.array(leads, np.float32),
        )

    def _receive(self, index: int, starts: bool) -> Row:
        try:
            row = self.workers[index].receive(self._has_spare_core)
        except Lost as lost:
            self._replace(index, lost)
            if starts:
                self.workers[index].send("reset", self._rngs[index].getrandbits(63))
                return self._receive(index, starts)
            unpaid = [0.0] * self._game.spec.players
            return self._rows[index]._replace(rewards=unpaid, truncated=True)
        if row.terminated or row.truncated:
            self._losses[index] = 0
        return row

    def _replace(self, index: int, lost: Lost) -> None:
        self.workers[index].close()
        self._losses[index] += 1
        if self._losses[index] >= _MAX_LOSSES:
            raise GameError(f"An emulator {lost}, and has lost {_MAX_LOSSES} episodes in a row.")
        print(f"An emulator {lost}. Its episode is cut, and it starts again.", file=sys.stderr)
        self.workers[index] = self._new_worker()
        _await_boot(self.workers[index])

    def _observation(self, seen: bytes) -> Any:
        count, players = len(self.workers), self._game.spec.players
        if not self._game.pixels:
            return np.frombuffer(seen, np.float32).reshape(count, players, -1)
        frames = np.frombuffer(seen, np.uint8).reshape(count, 2, *self._game.description.picture, 3)
        stacked = np.concatenate([frames[:, :1], frames[:, 1:]], axis=-1)
        seats = np.tile(np.eye(2, dtype=bool)[:players], (count, 1, 1))
        return {"pixels": stacked.repeat(players, axis=1), "seat": seats}


def _await_boot(worker: Worker) -> None:
    try:
        worker.receive()
    except Lost as lost:
        raise GameError(f"The emulator {lost} as it booted the ROM.") from None
