"""MicroRTS as a game: Ontañón, "The Combinatorial Multi-Armed Bandit Problem and its Application
to Real-Time Strategy Games"."""

import dataclasses
import functools
import struct
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from games.contract import Action, Cast, GameError, Spec, TimeStep
from games.microrts import build_order, picture, snapshot, view
from games.microrts.bots import Bot
from games.microrts.engine import Engine
from games.microrts.entry import DEFAULT_MAP
from games.microrts.match import SEATS, Match
from games.microrts.rules import ORDERS, Order
from games.microrts.snapshot import Snapshot, Unit
from games.microrts.view import Board, Facts, Frame
from games.microrts.watchdog import Watchdog
from games.strategy import Library, orders
from games.strategy.coach import Coach, Progress

_ROW = struct.Struct(f"{len(Unit._fields)}i")


@dataclasses.dataclass(frozen=True, eq=False)
class MicroRTS:
    """A step is a tick on which a player has something to decide. The only reward is ±1 at the end.

    The potential is the lead in what each side's units and resources are worth.

    Attributes:
        map: A name, or several with commas between, of which each episode draws one.
        opponent: With a bot's name it is a game for one, who takes either seat at random.
        side: The observation has room for a map of this side, and for each of its own.
        fitted: If given, the frame is this one.
        hang_seconds: A bot that thinks so long about one tick has hung.
    """

    engine: Engine
    map: str = DEFAULT_MAP
    fog: bool = False
    opponent: str = ""
    side: int = 0
    fitted: Frame | None = None
    hang_seconds: float = 20.0
    coach: Coach = dataclasses.field(default_factory=Coach)

    outside_bot = "microrts/WorkerRush"

    def __post_init__(self) -> None:
        _ = self._starts
        if self.opponent:
            self.engine.new_bot(self.opponent)

    @functools.cached_property
    def spec(self) -> Spec:
        rows = np.zeros((1, self.frame.entities, len(Unit._fields)), np.int32)
        _, seen, *_ = jax.eval_shape(self._show, _no_progress(1), rows, np.zeros((1, 12), np.int32))
        return Spec(
            observation=jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), seen),
            actions=dict.fromkeys(orders.names(self.frame.heads), len(ORDERS)),
            players=1 if self.opponent else 2,
            has_winner=True,
            steps_per_second=8.0,
        )

    def open(self, seeds: Sequence[int]) -> "MatchPool":
        return MatchPool(self, seeds)

    def guided_by(self, library: Library, share: float, whole: bool) -> "MicroRTS":
        """The same game, in which players are given strategies to follow; see `Coach`."""
        return dataclasses.replace(self, coach=Coach(library, share, whole))

    def fitted_to(self, spec: Spec) -> "MicroRTS":
        """The same maps in the frame of a stored agent, if it is one of this game."""
        seen = spec.observation if isinstance(spec.observation, dict) else {}
        heads = {*spec.actions} & {*orders.names(len(spec.actions))}
        if not heads or not {"map", "entities"} <= {*seen}:
            return self
        height, width, _ = seen["map"].shape
        frame = Frame(height, width, len(seen["entities"]), len(heads))
        needed = Frame.around([*self._starts.values()], self.side)
        if needed.height > height or needed.width > width:
            asked = f"--map_side={self.side}" if self.side > min(height, width) else self.map
            raise GameError(
                f"This agent sees maps of up to {width} × {height} cells, and {asked} needs "
                f"{needed.width} × {needed.height}. A new agent that is trained with --map_side "
                "can play larger maps than its own."
            )
        return self if frame == self.frame else dataclasses.replace(self, fitted=frame)

    @functools.cached_property
    def frame(self) -> Frame:
        return self.fitted or Frame.around([*self._starts.values()], self.side)

    @functools.cached_property
    def boards(self) -> dict[Path, Board]:
        """By the maps' files."""
        return {path: Board.of(start, self.frame) for path, start in self._starts.items()}

    @functools.cached_property
    def orders(self) -> dict[Path, list[list[Order]]]:
        """For each map and seat, what each choice means to the engine."""
        return {
            path: [
                [o._replace(dx=x * o.dx, dy=y * o.dy) for o in ORDERS] for x, y in signs.tolist()
            ]
            for path, (_, signs, _) in self.boards.items()
        }

    @functools.cached_property
    def _starts(self) -> dict[Path, Snapshot]:
        engine, paths = self.engine, (self.engine.find_map(x.strip()) for x in self.map.split(","))
        return {path: snapshot.read(engine.json(engine.new_state(path))) for path in paths}

    @functools.cached_property
    def _show(self) -> Callable:
        """For a batch of players: their progress, observations, legal orders and potentials."""

        def show(progress: Progress, rows: jax.Array, numbers: jax.Array) -> tuple:
            facts, place = Facts(*numbers[:5]), numbers[9:11]
            board = jax.tree.map(lambda *x: jnp.stack(x)[numbers[11]], *self.boards.values())
            first, guided, seed, made = numbers[5:9]
            sign = board.signs[facts.seat]
            place = jnp.where(sign < 0, board.size - 1 - place, place) + 0.5
            races, key = jnp.zeros(2, int), jax.random.key(seed)
            progress = jax.tree.map(
                functools.partial(jnp.where, first > 0),
                self.coach.start(build_order.blank(), races, guided > 0, key),
                build_order.follow(progress, made, place, facts.tick),
            )
            seen, legal, potential = view.observe(self.frame, board, Unit._make(rows.T), facts)
            return progress, seen | build_order.observe(progress, facts.tick), legal, potential

        return jax.jit(jax.vmap(show))


class MatchPool:
    """The engine plays each game in turn, and one compiled call shows them all."""

    def __init__(self, game: MicroRTS, seeds: Sequence[int]) -> None:
        self._game, self._rngs = game, [np.random.default_rng(seed) for seed in seeds]
        self._dog, self._maps = Watchdog(game.engine, game.hang_seconds), [*game.boards]
        self._guided = np.ones((len(seeds), game.spec.players), bool)
        self._progress, self._retired = _no_progress(self._guided.size), np.zeros(len(seeds), bool)

    def retire(self, games: np.ndarray) -> None:
        self._retired = games

    def recast(self, cast: Cast) -> None:
        self._guided = np.asarray(cast.guided)

    def reset(self) -> TimeStep:
        self._matches = [self._new(rng) for rng in self._rngs]
        return self._shown(np.zeros(len(self._matches), bool))

    def step(self, action: Action) -> TimeStep:
        self._game.engine.restore_handlers()
        heads, valid = sorted(action), ~self._step.last
        chosen = np.stack([action[head] for head in heads], axis=-1)
        legal = np.stack([self._step.legal[head] for head in heads], axis=-2)
        chosen = chosen * np.take_along_axis(legal, chosen[..., None], axis=-1)[..., 0]
        for index, (match, choices) in enumerate(zip(self._matches, chosen.tolist(), strict=True)):
            if self._retired[index]:
                continue
            if not valid[index]:
                self._matches[index] = self._new(self._rngs[index])
                continue
            given: list[list[Order]] = [[], []]
            for seat, own in zip(self._seats(match), choices, strict=True):
                given[seat] = [self._game.orders[match.path][seat][choice] for choice in own]
            match.step(given)
        return self._shown(valid)

    def position(self, index: int) -> Match:
        return self._matches[index]

    def render(self) -> np.ndarray:
        return picture.draw(snapshot.read(self._game.engine.json(self._matches[0].state)))

    def close(self) -> None:
        self._dog.close()

    def _new(self, rng: np.random.Generator) -> Match:
        game, path = self._game, self._maps[rng.integers(len(self._maps))]
        match = Match(game.engine, path, game.fog, game.frame.heads, self._dog)
        if game.opponent:
            match.bots[int(rng.integers(2))] = Bot(
                game.opponent, game.engine.new_bot(game.opponent)
            )
        return match

    def _seats(self, match: Match) -> Sequence[int]:
        return [seat for seat in SEATS if seat not in match.bots] if self._game.opponent else SEATS

    def _shown(self, valid: np.ndarray) -> TimeStep:
        units, numbers, rewards = [], [], []
        for index, match in enumerate(self._matches):
            winner, first = match.winner, not valid[index]
            for seat, guided in zip(self._seats(match), self._guided[index].tolist(), strict=True):
                asked, others, *stocks = match.sides[seat]
                # A build order grows by one unit in a step. Any others follow in the next steps.
                maker = match.started[seat].pop(0) if match.started[seat] else None
                made = (maker.made, maker.x + maker.dx, maker.y + maker.dy) if maker else (0, 0, 0)
                seed = self._rngs[index].integers(2**31) if first else 0
                units.append(b"".join([_ROW.pack(*unit) for unit in (*asked, *others)]))
                facts = seat, match.tick, len(asked), *stocks
                numbers.append((*facts, first, guided, seed, *made, self._maps.index(match.path)))
                rewards.append(0 if winner < 0 else 1 if winner == seat else -1)
        room = self._game.frame.entities * _ROW.size
        room *= -(-max(1, *map(len, units)) // room)
        packed = b"".join(each.ljust(room, b"\0") for each in units)
        rows = np.frombuffer(packed, np.int32).reshape(len(units), -1, len(Unit._fields))
        self._progress, *shown = self._game._show(self._progress, rows, np.array(numbers, np.int32))
        observation, legal, potential, reward = jax.tree.map(
            lambda x: np.asarray(x).reshape(len(valid), -1, *x.shape[1:]),
            (*shown, np.array(rewards, np.float32)),
        )
        broken = np.array([match.broken for match in self._matches])
        ended = np.array([match.ended for match in self._matches]) & ~broken
        self._step = TimeStep(observation, reward, ended, broken, legal, valid, potential)
        return self._step


def _no_progress(players: int) -> Progress:
    start = jax.eval_shape(
        Coach().start, jax.eval_shape(build_order.blank), np.zeros(2, int), True, jax.random.key(0)
    )
    return jax.tree.map(lambda x: np.zeros((players, *x.shape), x.dtype), start)
