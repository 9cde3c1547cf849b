"""A person at a page, who plays one game by keyboard, by mouse or by buttons."""

import re
from typing import Any

import numpy as np

from agents import Agent
from experiments.browser.mind import Mind
from experiments.browser.visit import Move, Order, Restart, Visit
from experiments.evaluation import positions, scores
from games import TimeStep
from games.capabilities import HasControls, TakesTurns, has, hides_nothing
from games.contract import Action
from games.situation import Choose, Insider, Situation, waiting

_COMMANDED_PACE = 2.0
"""Steps a second, which is MiniStar's real time."""


class AtPage(Insider):
    """Is shown only what its seat may know.

    Attributes:
        next_seat: The seat for which the person has asked a new game, if they have.
    """

    deterministic = False

    def __init__(self, visit: Visit, title: str, opponent: object) -> None:
        self._visit, self._title, self._opponent = visit, title, opponent
        self.next_seat: int | None = None

    @property
    def closed(self) -> bool:
        """Whether the person has left this game."""
        return self._visit.closed or self.next_seat is not None

    def sit(self, situation: Situation, seats: np.ndarray, seed: int) -> Choose:
        game: Any = situation.game
        self._situation, self._game, self._seat = situation, game, int(seats[0])
        self._commander = game.commander(self._seat) if has(game, "commander") else None
        self._mind = Mind(self._opponent, situation) if isinstance(self._opponent, Agent) else None
        self._totals, self._turn = scores.zeros(1, game.spec), seed % 1000 * 10**6
        self._theirs, self._visit.paused = dict[int, str](), bool(self._commander)
        return self._choose

    def wait(self) -> None:
        """After the game, until the person asks for another or leaves."""
        self._hear(0.0, [])

    def _choose(self, step: TimeStep) -> Action:
        situation, game, seat, action = self._situation, self._game, self._seat, waiting(step)
        self._totals, self._turn = scores.tally(self._totals, step), self._turn + 1
        frame = self._frame(step)
        if step.last[0]:
            self._visit.show(**frame)
            return action
        if isinstance(game, HasControls):
            self._visit.show(**frame, mode="keys")
            self._hear(situation.game.spec.steps_per_second, [])
            for head, choice in game.action_for(self._visit.pad(), seat).items():
                action[head][0, seat] = choice
        elif self._commander and (units := self._commander.marks(situation.position(0))):
            self._visit.show(**frame, mode="orders", units=units)
            self._hear(_COMMANDED_PACE, [])
            action["action"][0, seat] = self._commander.action(situation.position(0), step)
        elif len(situation.asked(step, np.array([seat]))) and (asked := self._questions(step)):
            questions = [question for *_, question in asked]
            self._visit.show(**frame, status="It is your move.", questions=questions)
            for (head, place, _), choice in zip(asked, self._hear(0.0, questions), strict=False):
                action[head][place] = choice
        else:
            self._visit.show(**frame, status="Your opponent is to move.")
        self._follow(step)
        return action

    def _hear(self, per_second: float, questions: list[dict[str, Any]]) -> list[int]:
        """The answers, once they are legal. Without questions, it listens until the next step."""
        allowed = [{move["number"] for move in question["moves"]} for question in questions]
        for message in () if self.closed else self._visit.messages(per_second):
            match message:
                case Restart(seat) if 0 <= seat < self._game.spec.players:
                    self.next_seat = seat
                    break
                case Order(units, x, y, target) if self._commander and per_second:
                    self._commander.order(units, x, y, target)
                case Move(turn, _) if turn != self._turn or not questions:
                    self._visit.tell("That move came too late.")
                case Move(_, choices) if len(choices) == len(allowed) and all(
                    choice in legal for choice, legal in zip(choices, allowed, strict=True)
                ):
                    return choices
                case _:
                    self._visit.tell("That is not legal here.")
        return []

    def _questions(self, step: TimeStep) -> list[tuple[str, tuple[int, ...], dict[str, Any]]]:
        """One for each head of each agent that has a choice, after its place in the action."""
        game, found = self._game, list[Any]()
        for head, legal in step.legal.items():
            for agent in np.ndindex(legal.shape[2:-1]):
                place = (0, self._seat, *agent)
                if legal[place].sum() > 1 or (isinstance(game, TakesTurns) and not found):
                    moves = positions.legal_moves(self._situation, self._seat, legal[place])
                    each = [
                        {"number": move, "name": name, "squares": _squares(name)}
                        for move, name in moves.items()
                    ]
                    label = f"{head} of unit {agent[0] + 1}" if agent else head
                    found.append((head, place, {"label": label, "moves": each}))
        return found

    def _frame(self, step: TimeStep) -> dict[str, Any]:
        situation, game, seat, is_over = self._situation, self._game, self._seat, step.last[0]
        totals = scores.from_seat(self._totals[0], seat, game.spec.players)
        frame = {"title": self._title, "seat": seat, "seats": game.spec.players, "turn": self._turn}
        frame |= {"score": float(totals[0])}
        if is_over:
            outcome = ("It is a draw.", "You win.", "You lose.")
            lead = int(np.sign(scores.lead(totals, game.spec)))
            frame["status"] = outcome[lead] if game.spec.has_winner else "The game is over."
        if situation.moves[0] and (last := self._theirs.get(situation.moves[0][-1])):
            frame["last"] = {"name": last, "squares": _squares(last)}
        if self._mind:
            is_open = hides_nothing(game) or isinstance(game, HasControls)
            is_open |= bool(self._commander and self._commander.sees_all)
            frame["mind"] = self._mind.decisions(1 if is_open else 12 * bool(is_over))
        return frame | self._view(step)

    def _view(self, step: TimeStep) -> dict[str, Any]:
        """A turn-based game's picture might show a hidden hand."""
        situation, game, seat = self._situation, self._game, self._seat
        if has(game, "board_for") and (board := game.board_for(situation.position(0), seat)):
            return {"board": board.for_page()}
        if has(game, "render_for"):
            return {"picture": game.render_for(situation.position(0), seat)}
        if not isinstance(game, TakesTurns) or hides_nothing(self._game):
            picture = situation.pool.render()
            if picture is not None:
                return {"picture": picture}
        return {"text": positions.describe(situation, step, seat)}

    def _follow(self, step: TimeStep) -> None:
        """Notes the opponent's choice only now, when the person has made theirs."""
        game, self._theirs = self._game, {}
        takes_turns = isinstance(game, TakesTurns)
        other = int(game.mover(step)[0]) if takes_turns else (self._seat + 1) % game.spec.players
        if self._mind:
            self._mind.follow(step, None if other == self._seat else other)
        if other != self._seat and takes_turns and hides_nothing(self._game):
            legal = next(iter(step.legal.values()))[0, other]
            self._theirs = positions.legal_moves(self._situation, other, legal)


def _squares(move: str) -> list[str]:
    """Those to click for a move, in their order."""
    return re.findall(r"[a-z]\d+|^\d+$", move)
