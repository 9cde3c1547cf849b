"""What the trainers that play a game share: search, random openings, replay and symmetries."""

import abc
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from agents import Network, Search, Unroll, replay, symmetry
from agents.acting import Actor
from agents.learner import is_slow_in_loops
from agents.turn_taking import TurnTaking, is_memoryless
from experiments.errors import UserError
from experiments.evaluation.players import Contestant
from experiments.evaluation.searching import check_memory, check_searchable
from experiments.training.actors import Actors, JaxActors
from experiments.training.host_actors import HostActors
from experiments.training.trainer import NetworkTrainer
from games import JaxGame, registry
from games.capabilities import HasSymmetries, TakesTurns
from games.contract import Array, Game
from games.turn_based import RandomOpenings


@dataclasses.dataclass(frozen=True, eq=False)
class GameTrainer[State](NetworkTrainer[State]):
    """Learns from its own play.

    Attributes:
        game: From `games.make`, or your own.
        search: If given, it chooses the moves, and an unroll holds its policy and its values.
        opening_moves: An episode of training starts after up to so many random moves.
        replay_ratio: The replayed unrolls in a batch for each fresh one.
        replay_capacity: How many unrolls of one player a learner's replay buffer holds.
        augment: Whether each unroll is learnt under a random one of the board's symmetries. That
            suits an objective that does not ask how likely its own policy made a move.
    """

    game: Game
    _: dataclasses.KW_ONLY
    search: Search | None = None
    opening_moves: int = 0
    replay_ratio: int = 0
    replay_capacity: int = 2048
    augment: bool = False

    @property
    def name(self) -> str:
        return registry.name_of(self.game)

    def _check_game(self, columns: int) -> None:
        """For unrolls of so many columns."""
        if self.search:
            check_searchable(game := self.game)
            games = columns // game.spec.players // self.devices.count
            check_memory(game, self.search, games, "--num_envs")  # type: ignore[arg-type]
            if not is_memoryless(self.network):
                raise UserError("Training with search needs a network without an LSTM.")
        in_turns = isinstance(self.game, JaxGame) and isinstance(self.game, TakesTurns)
        if self.opening_moves and not in_turns:
            raise UserError(f"opening_moves needs a turn-based game in JAX; {self.name} is none.")
        if self.opening_moves:
            self.game.spec.require_plain("A random opening")
        if self.augment and not isinstance(self.game, HasSymmetries):
            raise UserError(f"augment needs a game with symmetries, and {self.name} has none.")
        if self.replay_ratio and self.replay_capacity < columns:
            raise UserError(f"replay_capacity must hold at least one step's {columns} unrolls.")

    @functools.cached_property
    def _compiles(self) -> bool:
        """Whether the loop over playing and learning runs on the device, and not in Python."""
        try:
            jax.eval_shape(self._schedules, np.float32(0))
        except jax.errors.JAXTypeError:  # a schedule in plain Python
            return False
        return isinstance(self._actors, JaxActors) and not is_slow_in_loops(self.network)

    def _schedules(self, steps: Any) -> Any:
        return self._rate(steps)

    @property
    @abc.abstractmethod
    def _actors(self) -> Actors: ...

    def _make_actors(
        self,
        games: int,
        length: int,
        *,
        network: Network | None = None,
        threads: int = 2,
        guests: Mapping[int, Contestant] | None = None,
    ) -> Actors:
        game: Any = self.game
        game = RandomOpenings(game, self.opening_moves) if self.opening_moves else game
        network, on_device = network or self.network, isinstance(game, JaxGame) and not guests
        parts = network, game, length, self.devices.mesh if on_device else None
        # A fixed player may have a memory, so it is shown every step.
        in_turns = isinstance(game, TakesTurns) and is_memoryless(network) and not guests
        in_turns &= not (game.spec.agents or game.spec.bounds)
        actor = TurnTaking(*parts, self.search) if in_turns or self.search else Actor(*parts)
        if on_device:
            return JaxActors(actor, games, self.devices)
        return HostActors(actor, games, self.devices, threads, guests or {})

    def _new_replay(self, learners: int = 0) -> replay.Replay | None:
        size = self._actors.actor.rows, self.replay_capacity, learners
        return replay.empty(self.game.spec, self.network, *size) if self.replay_ratio else None

    def _batch_from(
        self,
        buffer: replay.Replay | None,
        fresh: Unroll,
        key: jax.Array,
        own: Array | None = None,
        learner: Array = 0,
    ) -> tuple[replay.Replay | None, Unroll]:
        """The buffer with the learner's `own` fresh columns, and the batch to learn from."""
        if buffer:
            buffer = replay.add(buffer, fresh, own, learner)
            fresh = replay.mix(buffer, fresh, key, self.replay_ratio, learner)
        if self.augment and isinstance(self.game, HasSymmetries):
            fresh = symmetry.reflect(fresh, self.game.symmetries, jax.random.fold_in(key, 1))
        return buffer, fresh

    def _with_own_replay(self, state: Any) -> Any:
        """A state whose replay buffer may be used up."""
        return state._replace(replay=jax.tree.map(jax.numpy.copy, state.replay))

    def close(self) -> None:
        self._actors.close()
