"""A person who plays a turn-based game by typing, in a terminal or a notebook."""

import sys

import numpy as np

from experiments.evaluation import positions
from games import TimeStep
from games.capabilities import DrawsBoards, TakesTurns, hides_nothing
from games.contract import Action
from games.situation import Choose, Insider, Situation, waiting

_MOST_LISTED = 150


class Terminal(Insider):
    """Plays one game at a time.

    Attributes:
        closed: The person wants to stop.
    """

    deterministic = False
    closed = False

    def sit(self, situation: Situation, seats: np.ndarray, seed: int) -> Choose:
        situation.game.spec.require_plain("Play in a terminal")
        self._situation, self._seat = situation, int(seats[0])
        self._theirs: dict[int, str] = {}
        return self._choose

    def _choose(self, step: TimeStep) -> Action:
        situation, seat, action = self._situation, self._seat, waiting(step)
        game, moves = situation.game, situation.moves[0]
        if not step.valid[0]:
            print(f"A new game. You have seat {seat}. Type a move, or quit.")
        elif moves and moves[-1] in self._theirs:
            print(f"Your opponent plays {self._theirs[moves[-1]]}.")
        self._theirs = {}
        if step.last[0]:
            self._show(step, reveal=True)
        elif len(situation.asked(step, np.array([seat]))):
            self._show(step, reveal=False)
            for head, legal in step.legal.items():
                label = "move" if len(step.legal) == 1 else head
                action[head][0, seat] = self._ask(label, self._named(seat, legal))
        elif isinstance(game, TakesTurns) and hides_nothing(game):
            self._theirs = self._named(int(game.mover(step)[0]), next(iter(step.legal.values())))
        return action

    def _named(self, seat: int, legal: np.ndarray) -> dict[int, str]:
        return positions.legal_moves(self._situation, seat, legal[0, seat])

    def _show(self, step: TimeStep, reveal: bool) -> None:
        game = self._situation.game
        if "ipykernel" in sys.modules and isinstance(game, DrawsBoards) and hides_nothing(game):
            from IPython import display

            display.display(display.SVG(game.svg(self._situation.position(0))))
        print(positions.describe(self._situation, step, self._seat, reveal))

    def _ask(self, label: str, names: dict[int, str]) -> int:
        """A move may be typed by its name, or as #N by its place in the list."""
        is_long = any(" " in name or not name for name in names.values())
        shown = [f"#{i} {name}" if is_long else name for i, name in enumerate(names.values(), 1)]
        print("Legal:", ", ".join(shown[:_MOST_LISTED]) + ", …" * (len(shown) > _MOST_LISTED))
        known = {name.lower(): move for move, name in names.items()}
        known |= {name: move for move, name in names.items()}
        known |= {f"#{place}": move for place, move in enumerate(names, 1)}
        while not self.closed:
            try:
                typed = input(f"Your {label}: ").strip()
            except (EOFError, KeyboardInterrupt, NotImplementedError):  # a kernel may take no input
                typed = "quit"
            print()
            if (move := known.get(typed, known.get(typed.lower()))) is not None:
                return move
            self.closed = typed.lower() in ("quit", "q")
            print("You have stopped." if self.closed else f"{typed!r} is not a legal {label}.")
        return next(iter(names))
