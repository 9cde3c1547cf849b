"""What the trainers that play a game share: search, random openings, replay and symmetries."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from agents import Search, Unroll, replay, symmetry
from agents.turn_taking import is_memoryless
from experiments.errors import UserError
from experiments.evaluation.searching import check_searchable
from experiments.training.actors import Actors
from experiments.training.host_actors import HostActors
from experiments.training.trainer import NetworkTrainer
from games import JaxGame, registry
from games.capabilities import HasSymmetries, TakesTurns
from games.contract import Game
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
            check_searchable(self.game)
            if not is_memoryless(self.network):
                raise UserError("Training with search needs a network without an LSTM.")
        in_turns = isinstance(self.game, JaxGame) and isinstance(self.game, TakesTurns)
        if self.opening_moves and not in_turns:
            raise UserError(f"opening_moves needs a turn-based game in JAX; {self.name} is none.")
        if self.augment and not isinstance(self.game, HasSymmetries):
            raise UserError(f"augment needs a game with symmetries, and {self.name} has none.")
        if self.replay_ratio and self.replay_capacity < columns:
            raise UserError(f"replay_capacity must hold at least one step's {columns} unrolls.")

    def _make_actors(self, games: int, length: int, **options: Any) -> Actors:
        game: Any = self.game
        game = RandomOpenings(game, self.opening_moves) if self.opening_moves else game
        kind = Actors if isinstance(game, JaxGame) and "with_guests" not in options else HostActors
        network = options.pop("network", self.network)
        return kind(game, network, games, length, self.devices, search=self.search, **options)

    def _new_replay(self, actors: Actors) -> replay.Replay | None:
        size = actors.rows, self.replay_capacity
        return replay.empty(self.game.spec, self.network, *size) if self.replay_ratio else None

    def _batch_from(
        self,
        buffer: replay.Replay | None,
        fresh: Unroll,
        key: jax.Array,
        own: np.ndarray | None = None,
        add: Callable = replay.add,
    ) -> tuple[replay.Replay | None, Unroll]:
        """The buffer with the learner's `own` fresh columns, and the batch to learn from."""
        if buffer:
            buffer = add(buffer, fresh, own)
            fresh = replay.mix(buffer, fresh, key, self.replay_ratio)
        if self.augment and isinstance(self.game, HasSymmetries):
            fresh = symmetry.reflect(fresh, self.game.symmetries, jax.random.fold_in(key, 1))
        return buffer, fresh
