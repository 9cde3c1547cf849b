"""OpenSpiel's games. A small one is unrolled into arrays, and any other runs on the host."""

import contextlib
import difflib
import functools
import importlib
import math
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from games.adapters import environment_pool
from games.adapters.open_spiel_reading import Reading, pyspiel
from games.contract import Action, Game, GameError, TimeStep
from games.errors import naming
from games.trees import tree
from games.trees.unrolled import State, Unrolled
from games.turn_based import TurnBased

PREFIX = "open_spiel/"
MAX_NODES = 700_000
"""Of a game that is unrolled. Liar's dice has 294,883, and tic-tac-toe 549,946."""

_MAX_NUMBERS = 50_000_000
_PLAYOUTS = 200
_SEEDS = ("rng_seed", "seed")


@functools.lru_cache(8)  # so that a game is unrolled once
def registered(name: str) -> Game:
    """One of OpenSpiel's own, as `open_spiel/leduc_poker(players=3)`."""
    library, text = pyspiel(), name.removeprefix(PREFIX).replace(", ", ",")
    short = text.partition("(")[0]
    if short not in library.registered_names():
        importlib.import_module("open_spiel.python.games")
    if short not in (known := library.registered_names()):
        nearest = difflib.get_close_matches(short, known, n=1, cutoff=0.5)
        hint = f" Did you mean {PREFIX}{nearest[0]}?" if nearest else ""
        raise GameError(f"OpenSpiel has no game {short!r}.{hint}")
    kind = next(each for each in library.registered_games() if each.short_name == short)
    what = f"OpenSpiel cannot load it. Its parameters are {[*kind.parameter_specification]}"
    with naming(name), _explained(what):
        spiel = library.load_game(text)
    return adapt(spiel, name)


def adapt(spiel: Any, name: str) -> Game:
    """The game of a `pyspiel.Game`. Messages call it `name`."""
    with naming(name), _explained("OpenSpiel fails on it"):
        reading = Reading(spiel)
        found = _unrolled(reading)
    if found:
        return (UnrolledInTurns if reading.sequential else UnrolledAtOnce)(reading, found)
    return (HostInTurns if reading.sequential else HostAtOnce)(reading, name)


class _FromOpenSpiel:
    """What both forms offer. A position is whatever their pools keep of one game."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self.spec = reading, reading.spec
        self.perfect_information = reading.hides_nothing and reading.sequential

    def spiel_state(self, position: Any, moves: Sequence[int] = ()) -> Any:
        return position

    @property
    def twin(self) -> "_FromOpenSpiel":
        return self

    @property
    def spiel(self) -> Any:
        return self._reading.spiel

    def player(self, seat: int) -> int:
        return seat

    def move(self, state: Any, action: int) -> int:
        return action

    def describe(self, position: Any, seat: int | None) -> str:
        state, kind = self.spiel_state(position), self.spiel.get_type()
        if seat is None or self._reading.hides_nothing:
            return str(state)
        if kind.provides_information_state_string:
            return state.information_state_string(seat)
        return state.observation_string(seat) if kind.provides_observation_string else ""

    def move_names(self, position: Any, seat: int, moves: Sequence[int]) -> list[str]:
        state = self.spiel_state(position)
        return ["" if state.is_terminal() else state.action_to_string(seat, a) for a in moves]

    def notes(self) -> list[str]:
        how = "runs on the host"
        if isinstance(self, Unrolled):
            how = f"is unrolled into {len(self.tree.children):,} nodes, and runs in JAX"
        return [f"The board is OpenSpiel's {self._reading.tensor}. The game {how}."]


class UnrolledAtOnce(_FromOpenSpiel, Unrolled):
    """A small game of simultaneous moves."""

    def __init__(self, reading: Reading, found: tree.Tree) -> None:
        _FromOpenSpiel.__init__(self, reading)
        Unrolled.__init__(self, reading.spec, found)
        self._parents = found.parents()

    def spiel_state(self, position: Any, moves: Sequence[int] = ()) -> Any:
        path, state = [int(position.node)], self.spiel.new_initial_state()
        while path[-1]:
            path.append(self._parents[path[-1]])
        for node in path[-2::-1]:
            state = self._reading.children(state)[node - self.tree.first_child[self._parents[node]]]
        return state

    def position(self, state: Any) -> Any:
        """The state of the JAX game that stands for OpenSpiel's."""
        node, now, history = 0, self.spiel.new_initial_state(), state.history()
        while now.history() != history:
            children = self._reading.children(now)
            index = [history[: len(c.history())] == c.history() for c in children].index(True)
            node, now = self.tree.first_child[node] + index, children[index]
        return State(jnp.int32(node), jnp.float32(self.tree.returns[node]))


class UnrolledInTurns(UnrolledAtOnce, TurnBased):
    """A small sequential game."""


class HostAtOnce(_FromOpenSpiel):
    """A large game of simultaneous moves."""

    def __init__(self, reading: Reading, name: str) -> None:
        super().__init__(reading)
        self._name = name

    def open(self, seeds: Sequence[int]) -> "_OpenSpielPool":
        return _OpenSpielPool(lambda: _Episodes(self._reading), self._name, (), seeds)


class HostInTurns(HostAtOnce, TurnBased):
    """A large sequential game."""


class _Episodes:
    """One game after another, with chance played by a generator of its own."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._spiel = reading, reading.spiel

    def start(self, seed: int | None) -> TimeStep:
        if seed is not None:
            self._rng, parameters = np.random.default_rng(seed), self._spiel.get_parameters()
            if self._reading.draws_inside:  # with a generator that is seeded when it is loaded
                parameters |= {name: seed for name in _SEEDS if name in parameters}
                self._spiel = pyspiel().load_game(self._spiel.get_type().short_name, parameters)
        self.state, self._paid = self._spiel.new_initial_state(), np.zeros(self._reading.players)
        self._draw()
        return self._reading.time_step(self.state)

    def play(self, actions: np.ndarray) -> TimeStep:
        self._reading.play(self.state, actions)
        self._draw()
        before, self._paid = self._paid, np.array(self.state.returns())
        return self._reading.time_step(self.state, self._paid - before)

    def close(self) -> None:
        """OpenSpiel's states need no closing."""

    def _draw(self) -> None:
        while self.state.is_chance_node():
            outcomes = self.state.chance_outcomes()
            self.state.apply_action(pyspiel().sample_action(outcomes, self._rng.random())[0])


class _OpenSpielPool(environment_pool.EnvironmentPool):
    def position(self, index: int) -> Any:
        return self._envs[index].state

    def _start(self, env: _Episodes, seed: int | None) -> TimeStep:
        return env.start(seed)

    def _play(self, env: _Episodes, action: Action) -> TimeStep:
        return env.play(action["action"])


def _unrolled(reading: Reading) -> tree.Tree | None:
    per_node = reading.spec.observation["board"].size + reading.choices
    limit = min(MAX_NODES, _MAX_NUMBERS / per_node)
    if reading.draws_inside or _is_larger(reading, limit):
        return None
    return tree.grow(reading.spiel.new_initial_state(), reading.node, limit)


def _is_larger(reading: Reading, limit: float) -> bool:
    """By random playouts, as in Knuth, "Estimating the efficiency of backtrack programs"."""
    rng, nodes = np.random.default_rng(0), 0.0
    for _ in range(_PLAYOUTS):
        state, width = reading.spiel.new_initial_state(), 1.0
        while not state.is_terminal():
            if state.is_chance_node():
                options = [[outcome for outcome, _ in state.chance_outcomes()]]
                state.apply_action(rng.choice(options[0]))
            else:
                options = reading.options(state)
                reading.play(state, [rng.choice(each) for each in options])
            width *= math.prod(map(len, options))
            nodes += width / _PLAYOUTS
            if nodes > limit:
                return True
    return False


@contextlib.contextmanager
def _explained(what: str) -> Iterator[None]:
    """OpenSpiel's errors as ours. Its C++ also prints each one, which is silenced."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as sink:  # noqa: PTH123
            os.dup2(sink.fileno(), 2)
        yield
    except (pyspiel().SpielError, IndexError, NotImplementedError) as error:
        raise GameError(f"{what}. It says: {' '.join(str(error).split())[:400]}") from None
    finally:
        os.dup2(kept, 2)
        os.close(kept)
