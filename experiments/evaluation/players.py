"""Puts each kind of player in its seats of N games: agents, bots, chance and the user's own."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from agents import Agent, Player, Population
from agents.keys import split_in_three
from agents.networks.seating import take, where
from experiments.errors import UserError, explained
from experiments.evaluation import outside_bots, programs
from experiments.evaluation.jax_players import (
    Chance,
    JaxPlayer,
    Members,
    Personas,
    Scripted,
    Turn,
    compiled,
)
from games import registry
from games.capabilities import HasBot, HasBots, HasSolo
from games.conformance import random_action
from games.contract import Action, Game, Spec, TimeStep
from games.situation import Choose, Insider, Situation

SCRIPTED = "scripted"
_OUTSIDE: dict[str, Callable[[str, Game], Insider]] = {
    outside_bots.MCTS: outside_bots.mcts,
    **dict.fromkeys(registry.PLAYERS, lambda name, game: registry.players(name).player(name, game)),
    **dict.fromkeys(programs.PROTOCOLS, programs.player),
}


@dataclasses.dataclass(frozen=True)
class Controller:
    """A player that sees whole steps and keeps its own state, such as a person."""

    choose: Choose


type Contestant = Player | Callable[..., Any] | JaxPlayer | Controller | Insider | str | None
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
    if contestant == SCRIPTED:
        contestant = _outside_bot(game) or SCRIPTED
    if not isinstance(contestant, str) or not is_outside(contestant):
        return contestant
    make = next(make for prefix, make in _OUTSIDE.items() if contestant.startswith(prefix))
    return make(contestant, game)


def has_bot(game: Game) -> bool:
    """Whether `scripted` can be the opponent."""
    return isinstance(game, HasBot | HasBots | HasSolo) or bool(_outside_bot(game))


def _outside_bot(game: Any) -> str:
    return game.outside_bot if is_outside(getattr(game, "outside_bot", None)) else ""


def in_jax(contestant: Contestant, game: Game, seed: int) -> JaxPlayer | None:
    """A resolved contestant as a pytree, if it is known to be one. A user's function may not be."""
    if isinstance(contestant, JaxPlayer):
        return contestant
    if isinstance(contestant, Agent):
        return Members.of(contestant) if type(contestant) in (Agent, Population) else None
    if contestant is None or contestant == "random":
        return Chance()
    if not isinstance(contestant, str):
        return None
    if isinstance(game, HasBots) and is_scripted(contestant):
        return Personas.of(game.bot(contestant.partition(":")[2]), seed)
    if isinstance(game, HasBot) and contestant == SCRIPTED:
        return Scripted()
    raise UserError(f"This game has no bot {contestant!r} that can take this seat.")


def seat(contestant: Contestant, seats: np.ndarray, seed: int, situation: Situation) -> Choose:
    """The contestant in the `[N]` seats of games that step from Python."""
    contestant = resolved(contestant, situation.game)
    if isinstance(contestant, Insider):
        return contestant.sit(situation, seats, seed)
    if isinstance(contestant, Controller):
        return contestant.choose
    match player := in_jax(contestant, situation.game, seed):
        case Chance():  # quicker than a compiled call
            rng = np.random.default_rng(seed)
            return functools.partial(random_action, rng=rng, spec=situation.game.spec)
        case None:
            own = contestant if isinstance(contestant, Player) else _Function(contestant)  # type: ignore[arg-type]
            return _Seated(own, seats, seed, situation)
    return (_RatedBot if isinstance(player, Personas) else _Stepped)(player, seats, seed, situation)


class _Stepped:
    """One compiled call of a JAX player for each step."""

    def __init__(self, player: Any, seats: np.ndarray, seed: int, situation: Situation) -> None:
        self._player, self._seats, self._situation = jax.device_put(player), seats, situation
        self._act = compiled(_act, situation.game)
        self._state = player.start(len(seats)), jax.random.key(seed)

    def __call__(self, step: TimeStep) -> Action:
        turn = Turn(step, self._seats, self._situation.episode, self._situation.unfinished)
        with explained("A player crashed"):
            action, self._state = self._act(self._player, turn, *self._state)
        return jax.device_get(action)


class _RatedBot(_Stepped):
    @property
    def ratings(self) -> np.ndarray:
        each = np.asarray(self._player.personas.rating)
        own = each[self._situation.episode % len(each)]
        return own[:, None].repeat(self._situation.game.spec.players, axis=1)


def _act(game: Game, player: JaxPlayer, turn: Turn, memory: Any, key: jax.Array) -> Any:
    key, own_key = jax.random.split(key)
    action, memory = player.act(game, turn, memory, own_key)
    everyone = {head: x[:, None].repeat(game.spec.players, axis=1) for head, x in action.items()}
    return everyone, (memory, key)


@dataclasses.dataclass(frozen=True)
class _Function:
    choose: Callable[..., Any]

    def initial_memory(self, batch: int, key: jax.Array) -> Any:
        return ()

    def act(self, observation: Any, memory: Any, key: Any, legal: Any = None, seat: int = 0) -> Any:
        return self.choose(observation, legal, key), memory


class _Seated:
    """Shows a user's player its own seats alone, and renews its memory when an episode starts.

    It may count on always getting the same batch.
    """

    def __init__(self, player: Player, seats: np.ndarray, seed: int, situation: Situation) -> None:
        self._player, self._key, self._situation = player, jax.random.key(seed), situation
        self._games = {int(seat): np.flatnonzero(seats == seat) for seat in np.unique(seats)}
        self._memories = dict[int, Any]()

    def __call__(self, step: TimeStep) -> Action:
        spec, ignored = self._situation.game.spec, step.last | ~self._situation.unfinished
        action = spec.blank_action(*step.reward.shape)
        with explained("A player crashed"):
            for seat, games in self._games.items():
                self._key, key, memory_key = split_in_three(self._key)
                if seat not in self._memories or not step.valid[games].all():
                    new = self._player.initial_memory(len(games), memory_key)
                    kept = self._memories.get(seat, new)
                    self._memories[seat] = where(step.valid[games], kept, new)
                seen, legal = take((step.observation, step.legal), (games, seat))
                chosen, self._memories[seat] = self._player.act(
                    seen, self._memories[seat], key, legal=legal, seat=seat
                )
                for head, choice in _checked(spec, chosen, legal, ignored[games]).items():
                    action[head][games, seat] = choice
        return action


def _checked(spec: Spec, chosen: Any, legal: Action, ignored: np.ndarray) -> Action:
    chosen = chosen if isinstance(chosen, Mapping) else {next(iter(legal)): chosen}
    action = {head: np.asarray(chosen.get(head)) for head in legal}
    for head, like in spec.blank_action(len(ignored)).items():
        choice, is_continuous = action[head], head in spec.bounds
        if choice.shape != like.shape or choice.dtype.kind not in "iu" + "f" * is_continuous:
            size, kind = "×".join(map(str, like.shape)), "numbers" if is_continuous else "integers"
            raise UserError(f"A player must give {size} {kind} for the head {head!r}.")
        named = choice[..., None] == np.arange(spec.actions[head])
        allowed = np.isfinite(choice) if is_continuous else (legal[head] & named).any(axis=-1)
        if not (allowed.T | ignored).all():
            raise UserError(f"A player chose an illegal action for the head {head!r}.")
    return spec.clipped(action)
