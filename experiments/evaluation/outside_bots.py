"""OpenSpiel's bots as players, in any game that has a twin there."""

import abc
import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from experiments.errors import UserError, explained
from games import TimeStep, registry
from games.adapters.open_spiel_reading import pyspiel
from games.adapters.pgx_twins import reopened
from games.capabilities import HasTwin, Twin
from games.contract import Action, Game
from games.situation import Choose, Insider, Situation, waiting

MCTS = "open_spiel/mcts"
RESIGN = -100  # in place of an action; OpenSpiel has other uses for numbers nearer to 0

type MakeBot = Callable[[Any, int, int], Any]
"""From a `pyspiel.Game`, its number of a player and a seed, a `pyspiel.Bot` or a `Mover`."""


class Mover(abc.ABC):
    """Chooses moves in a twin, whose state may have ended though our game goes on."""

    @abc.abstractmethod
    def choose(self, state: Any, allowed: list[int], episode: object) -> int | None:
        """An action or `RESIGN`. Those that are legal but not `allowed` lose in our game."""


def twin_of(game: Game, who: str) -> Twin:
    """Raises `UserError` if the game has none in which a bot could follow the play."""
    name = registry.name_of(game)
    if not isinstance(game, HasTwin):
        raise UserError(f"{who} plays OpenSpiel's games and their twins in pgx; {name} is neither.")
    if game.twin.spiel.get_type().chance_mode == pyspiel().GameType.ChanceMode.SAMPLED_STOCHASTIC:
        raise UserError(f"{who} cannot follow {name}, which does not tell its chance events.")
    return game.twin


def is_bot(thing: object) -> bool:
    """Whether it is a `pyspiel.Bot`. OpenSpiel is not imported."""
    return not isinstance(thing, type) and all(hasattr(thing, x) for x in ("step", "inform_action"))


@dataclasses.dataclass(frozen=True)
class OutsideBot(Insider):
    """One bot for each game in play. It is told every move, and restarted for every episode.

    Attributes:
        name: What messages call it.
        opened: Gives the function that makes the bots, for the length of a match.
    """

    name: str
    opened: Callable[[], contextlib.AbstractContextManager[MakeBot]]
    deterministic: bool = True

    @classmethod
    def of(cls, name: str, make: MakeBot, deterministic: bool = True) -> "OutsideBot":
        return cls(name, lambda: contextlib.nullcontext(make), deterministic)

    def sit(self, situation: Situation, seats: np.ndarray, seed: int) -> Choose:
        twin = twin_of(situation.game, self.name)
        make = situation.cleanup.enter_context(self.opened())
        seeds = np.random.SeedSequence(seed).generate_state(len(seats)) >> 1
        players = [twin.player(seat) for seat in seats.tolist()]
        made = (make(twin.spiel, *each) for each in zip(players, seeds.tolist(), strict=True))
        bots = [bot if isinstance(bot, Mover) else _Follower(bot) for bot in made]

        def choose(step: TimeStep) -> Action:
            action = waiting(step)
            for index in situation.asked(step, seats).tolist():
                state = twin.spiel_state(situation.position(index), situation.moves[index])
                now, legal = reopened(state), step.legal["action"][index, seats[index]]
                moves = {a: twin.move(now, a) for a in now.legal_actions(players[index])}
                if not moves:  # as where pgx's Othello has two passes left to make
                    if legal.sum() > 1:
                        raise UserError(f"{self.name} cannot go on, as OpenSpiel's game has ended.")
                    continue
                allowed = [each for each, move in moves.items() if legal[move]]
                with explained(f"{self.name} crashed as player {players[index]}"):
                    chosen = bots[index].choose(state, allowed, situation.episode[index])
                if chosen not in (*moves, RESIGN):
                    raise UserError(
                        f"{self.name} gave no legal action as player {players[index]}. If a bot "
                        "is made for one seat, give its factory an argument `player`."
                    )
                if chosen in allowed:
                    action["action"][index, seats[index]] = moves[chosen]
                else:  # by pgx's rules, a move that repeats a position of Go loses too
                    situation.resigned.setdefault(index, seats[index])
                    action["action"][index, seats[index]] = np.flatnonzero(legal)[-1]
            return action

        return choose


class _Follower(Mover):
    """Tells a bot what has happened since its last move, as `pyspiel.evaluate_bots` would."""

    def __init__(self, bot: Any) -> None:
        self._bot = bot
        self._episode: object = None

    def choose(self, state: Any, allowed: list[int], episode: object) -> int | None:
        spiel, history = state.get_game(), state.history()
        if episode != self._episode:
            self._episode, self._state, self._chose_at = episode, spiel.new_initial_state(), -1
            self._bot.restart()
        now = self._state
        while (known := len(now.history())) < len(history):
            if now.is_simultaneous_node():
                actions = history[known : known + spiel.num_players()]
                self._bot.inform_actions(now, actions)
                now.apply_actions(actions)
                continue
            if known != self._chose_at:  # it is also told of an opening that was played for it
                self._bot.inform_action(
                    told := reopened(now), told.current_player(), history[known]
                )
            now.apply_action(history[known])
        now = reopened(now)
        # Some of OpenSpiel's bots crash the process if they are asked in a seat that is not theirs.
        if self._chose_at < 0 and self._bot.provides_policy() and not self._bot.get_policy(now):
            return None
        self._chose_at = len(history)
        return self._bot.step(now.clone())


def mcts(name: str, game: Game) -> OutsideBot:
    """`open_spiel/mcts:N`: UCT with the constant 2, one random rollout a leaf, and solving on."""
    count = name.removeprefix(MCTS).removeprefix(":") or "1000"
    if not count.isdecimal() or not 2 <= int(count) <= 10_000_000:
        raise UserError(f"{name} is not of the form {MCTS}:1000, with 2 to 10,000,000 simulations.")
    library, kind = pyspiel(), twin_of(game, name).spiel.get_type()
    if kind.information != library.GameType.Information.PERFECT_INFORMATION:
        raise UserError(f"{name} would see what {registry.name_of(game)} hides from its players.")
    if kind.dynamics != library.GameType.Dynamics.SEQUENTIAL:
        raise UserError(f"{name} needs a game that is played in turns.")
    if kind.reward_model != library.GameType.RewardModel.TERMINAL:
        raise UserError(f"{name} needs a game that pays only at its end.")

    def make(spiel: Any, player: int, seed: int) -> Any:
        rollouts = library.RandomRolloutEvaluator(1, seed)
        return library.MCTSBot(spiel, rollouts, 2.0, int(count), 1000, True, seed, False)

    return OutsideBot.of(name, make, deterministic=False)
