"""Puts each kind of player in its seats of N games: agents, bots, chance and the user's own."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from agents import Agent, Player, Population
from agents.acting import by_player
from agents.search import of_seat
from agents.turn_taking import is_memoryless
from experiments.errors import UserError, explained
from experiments.evaluation import microrts_bots, outside_bots, programs, roshambo_bots
from experiments.evaluation.situation import Choose, Insider, Situation, waiting
from games.capabilities import HasBot, HasBots, HasOutsideBot, HasSolo, ScriptsSeatsApart
from games.conformance import random_action
from games.contract import Action, Game, TimeStep
from games.pools import part_size

SCRIPTED = "scripted"
_OUTSIDE: dict[str, Callable[[str, Game], Insider]] = {
    outside_bots.MCTS: outside_bots.mcts,
    microrts_bots.PREFIX: microrts_bots.player,
    roshambo_bots.PREFIX: roshambo_bots.player,
    **dict.fromkeys(programs.PROTOCOLS, programs.player),
}


@dataclasses.dataclass(frozen=True)
class Controller:
    """A player that sees whole steps and keeps its own state, such as a person."""

    choose: Choose


type Contestant = Player | Callable[..., Any] | Controller | Insider | str | None
"""A function is `(observation, legal, key) -> action`, a string names a bot, and None is random."""


def is_scripted(name: object) -> bool:
    """Whether a contestant is `scripted`, or one such as `scripted:rush:expert`."""
    return isinstance(name, str) and name.partition(":")[0] == SCRIPTED


def is_outside(name: object) -> bool:
    """Whether a contestant is the name of somebody else's bot, or of a GTP or UCI program."""
    return isinstance(name, str) and name.startswith((*_OUTSIDE,))


def resolved(contestant: Contestant, game: Game) -> Contestant:
    """A `pyspiel.Bot` or an outside bot's name as one that can sit. Others stay as they are."""
    if outside_bots.is_bot(contestant):
        return outside_bots.OutsideBot.of(type(contestant).__name__, lambda *_: contestant)
    if isinstance(game, HasOutsideBot) and contestant == SCRIPTED:
        contestant = game.outside_bot
    if not isinstance(contestant, str) or not is_outside(contestant):
        return contestant
    make = next(make for prefix, make in _OUTSIDE.items() if contestant.startswith(prefix))
    return make(contestant, game)


def has_bot(game: Game) -> bool:
    """Whether `scripted` can be the opponent."""
    return isinstance(game, HasBot | HasBots | HasSolo | HasOutsideBot)


class Players:
    """Seats the players of one game. A bot is compiled once, however often it plays."""

    def __init__(self, game: Game) -> None:
        self._game, self._bot = game, functools.cache(self._compiled)

    def seat(
        self, contestant: Contestant, seats: np.ndarray, seed: int, situation: Situation
    ) -> Choose:
        """The contestant in the `[N]` seats."""
        if isinstance(contestant := resolved(contestant, self._game), Insider):
            return contestant.sit(situation, seats, seed)
        if contestant is None or contestant == "random":
            return functools.partial(random_action, rng=np.random.default_rng(seed))
        if isinstance(contestant, Controller):
            return contestant.choose
        if isinstance(contestant, str):
            bot = self._bot(contestant)
            if isinstance(self._game, HasBots):
                return Personas(bot[0], bot[1], seats, seed)
            return functools.partial(bot, seats=seats)
        player = contestant if isinstance(contestant, Player) else _Function(contestant)
        return _Seated(player, seats, seed, situation)

    def _compiled(self, name: str) -> Any:
        if isinstance(self._game, HasBots) and is_scripted(name):
            bot = self._game.bot(name.partition(":")[2])
            # Apart, so that all of a game's bots share the large program.
            return tuple(jax.jit(functools.partial(f, bot)) for f in (_redraw, _act))
        if isinstance(self._game, HasBot) and name == SCRIPTED:
            return jax.jit(functools.partial(_scripted, self._game))
        raise UserError(f"This game has no bot {name!r} that can take this seat.")


class Personas:
    """Plays the bots of a game that has several, and draws a new persona for each episode."""

    def __init__(self, redraw: Callable, act: Callable, seats: np.ndarray, seed: int) -> None:
        self._redraw, self._act, self._seats = redraw, act, seats
        self._key, self.ratings = jax.random.key(seed), np.empty(0)
        self._who: Any = None

    def __call__(self, step: TimeStep) -> Action:
        self._who, self._key, key = self._redraw(self._who, step.valid, self._key)
        self.ratings = np.broadcast_to(np.asarray(self._who.rating)[:, None], step.reward.shape)
        return self._act(step, self._seats, self._who, key)


def _scripted(game: HasBot, step: TimeStep, seats: jax.Array) -> Action:
    if not (isinstance(game, ScriptsSeatsApart) and game.scripts_seats_apart):
        return jax.vmap(game.scripted)(step)
    own = {name: getattr(step, name) for name in ("observation", "reward", "legal", "potential")}
    action = jax.vmap(game.scripted)(step._replace(**of_seat(own, seats[:, None])))
    return {head: jnp.broadcast_to(each, step.reward.shape) for head, each in action.items()}


def _redraw(bot: Any, who: Any, valid: jax.Array, key: jax.Array) -> tuple[Any, ...]:
    key, draw_key, act_key = jax.random.split(key, 3)
    new = jax.vmap(bot.draw)(jax.random.split(draw_key, len(valid)))
    return _keep(valid, who or new, new), key, act_key


def _act(bot: Any, step: TimeStep, seats: jax.Array, who: Any, key: jax.Array) -> Action:
    games, players = step.reward.shape
    own = jax.tree.map(lambda x: x[players * jnp.arange(games) + seats], by_player(step))
    action = jax.vmap(bot.act)(own, who, jax.random.split(key, games))
    return {head: each[:, None].repeat(players, axis=1) for head, each in action.items()}


@dataclasses.dataclass(frozen=True)
class _Function:
    choose: Callable[..., Any]

    def initial_memory(self, batch: int, key: jax.Array) -> Any:
        return ()

    def act(self, observation: Any, memory: Any, key: Any, legal: Any = None, seat: int = 0) -> Any:
        return self.choose(observation, legal, key), memory


class _Seated:
    """Shows a player its own seats alone, and renews its memory when an episode starts.

    An agent skips the games that are finished, and if it has no memory, those in which it waits.
    Any other player may count on always getting the same batch.
    """

    def __init__(self, player: Player, seats: np.ndarray, seed: int, situation: Situation) -> None:
        self._player, self._seats, self._key = player, seats, jax.random.key(seed)
        asked_as = 0 * seats if type(player) is Agent and player.second_seat is None else seats
        self._games = {int(seat): np.flatnonzero(asked_as == seat) for seat in np.unique(asked_as)}
        self._situation, self._memories = situation, dict[int, Any]()
        self._skips = type(player) in (Agent, Population)
        self._watches = not (isinstance(player, Agent) and is_memoryless(player.network))

    def __call__(self, step: TimeStep) -> Action:
        action, situation = waiting(step), self._situation
        needed = situation.unfinished & (self._watches | situation.to_move(step, self._seats))
        with explained("A player crashed"):
            for seat, games in self._games.items():
                self._key, key, memory_key = _split(self._key)
                if not step.valid[games].all():
                    new = self._player.initial_memory(len(games), memory_key)
                    kept = self._memories.get(seat, new)
                    self._memories[seat] = _keep(step.valid[games], kept, new)
                if self._skips:
                    self._ask_in_parts(step, seat, np.flatnonzero(needed[games]), key, action)
                else:
                    memory = self._memories[seat]
                    self._memories[seat] = self._ask(step, seat, games, memory, key, action)
        return action

    def _ask_in_parts(
        self, step: TimeStep, seat: int, rows: np.ndarray, key: jax.Array, action: Action
    ) -> None:
        games = self._games[seat]
        size, memory = part_size(len(games)), jax.tree.map(np.array, self._memories[seat])
        # Copies fill up the last part. Of a game's copies, the last one's answer and memory hold.
        for part in np.pad(rows, (0, -len(rows) % size), "edge").reshape(-1, size):
            key, own_key, _ = _split(key)
            own = jax.tree.map(operator.itemgetter(part), memory)
            own = self._ask(step, seat, games[part], own, own_key, action)
            for whole, new in zip(*map(jax.tree.leaves, (memory, own)), strict=True):
                whole[part] = new
        self._memories[seat] = memory

    def _ask(
        self, step: TimeStep, seat: int, games: np.ndarray, memory: Any, key: Any, action: Action
    ) -> Any:
        """Writes the player's choices in these games into `action`, and returns its memory."""
        own = games, self._seats[games]
        observation, legal = jax.tree.map(operator.itemgetter(own), (step.observation, step.legal))
        chosen, memory = self._player.act(observation, memory, key, legal=legal, seat=seat)
        if not isinstance(self._player, Agent):
            ignored = (step.last | np.logical_not(self._situation.unfinished))[games]
            chosen = _checked(chosen, legal, ignored)
        for head, choice in chosen.items():
            np.asarray(action[head])[own] = choice
        return memory


def _checked(chosen: Any, legal: Action, ignored: np.ndarray) -> Action:
    chosen = chosen if isinstance(chosen, Mapping) else {next(iter(legal)): chosen}
    for head, offered in legal.items():
        choice = np.asarray(chosen.get(head))
        if choice.shape != ignored.shape or choice.dtype.kind not in "iu":
            raise UserError(f"A player must give {len(ignored)} integers for the head {head!r}.")
        if not (
            ignored | (offered & (choice[:, None] == np.arange(offered.shape[1]))).any(1)
        ).all():
            raise UserError(f"A player chose an illegal action for the head {head!r}.")
    return {head: chosen[head] for head in legal}


@jax.jit
def _split(key: jax.Array) -> tuple[jax.Array, ...]:
    return *jax.random.split(key), jax.random.fold_in(key, 2)


@jax.jit
def _keep(valid: jax.Array, old: Any, new: Any) -> Any:
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(valid, a, b), old, new)
