"""Two players mine, build and fight. It stands in for StarCraft II, whose structure it has."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games.contract import Action, Cast, Spec, TimeStep
from games.minicraft import battle, bot, build_order, economy, interface, rules, side, view
from games.minicraft.interface import Limits
from games.minicraft.rules import Do
from games.minicraft.side import Side, other
from games.ministar import picture
from games.ministar.combat import Units
from games.ministar.units import stats_of
from games.strategy import Library, commands
from games.strategy.coach import Coach, Progress

_HEADS = commands.heads(len(Do), rules.DELAYS, rules.SELECTIONS, 2 * rules.SLOTS, rules.CELLS)
_SHAPES = [picture.BUILDING] * 5 + [picture.TRIANGLE, picture.DISC, picture.SQUARE, picture.DIAMOND]
_WEALTH = 1000.0  # the lead in minerals' worth that makes a potential of 1


class State(NamedTuple):
    """Both players, on the first axis.

    Attributes:
        pending: `{head: [2, reaction]}`, the commands that have yet to take effect.
        cast: Who is to play the next episode.
    """

    sides: Side
    progress: Progress
    pending: Action
    cast: Cast
    steps: jax.Array


@dataclasses.dataclass(frozen=True)
class Minicraft:
    """A player who has no building left has lost. After 150 steps it is a draw.

    The only reward is ±1 at the end. The potential is the lead in what each side's things cost.

    Attributes:
        races: Each player is one of these: at random, or as cast.
    """

    races: tuple[str, ...] = ("terran",)
    limits: Limits = dataclasses.field(default_factory=Limits)
    coach: Coach = dataclasses.field(default_factory=Coach)

    @property
    def spec(self) -> Spec:
        return _spec()

    def guided_by(self, library: Library, share: float, whole: bool) -> "Minicraft":
        """The same game, in which players are given strategies to follow; see `Coach`."""
        return dataclasses.replace(self, coach=Coach(library, share, whole, len(rules.RACES)))

    def bot(self, name: str) -> bot.Bot:
        return bot.named(name)

    def recast(self, state: State, cast: Cast) -> State:
        return state._replace(cast=cast)

    def init(self, key: jax.Array) -> tuple[State, TimeStep]:
        state = self._start(Cast(jnp.full(2, -1, jnp.int32), jnp.ones(2, bool)), key)
        return self._show(state, jnp.bool(False))

    def step(self, state: State, action: Action, key: jax.Array) -> tuple[State, TimeStep]:
        return self._show(self._advance(state, action), jnp.bool(True))

    def step_or_restart(
        self, state: State, last: jax.Array, action: Action, key: jax.Array
    ) -> tuple[State, TimeStep]:
        """A new episode with the same cast where `last`, and else `step`."""
        state = side.choose(last, self._start(state.cast, key), self._advance(state, action))
        return self._show(state, ~last)

    def render(self, state: State) -> np.ndarray:
        return self.render_for(state, None)

    def render_for(self, state: State, seat: int | None) -> np.ndarray:
        """What a seat sees, or with None all of it."""
        (units, target, seen), sides = jax.device_get((self._on_map(state.sides), state.sides))
        shown, standing = np.ones((2, rules.SLOTS), bool), sides.buildings.any(axis=1)
        captions = [
            f"{rules.RACES[race]}, {x} minerals"
            for race, x in zip(sides.race, sides.minerals, strict=True)
        ]
        if seat is not None:
            shown[1 - seat], captions[1 - seat] = seen[seat], rules.RACES[sides.race[1 - seat]]
        is_over = not standing.all() or state.steps >= rules.MAX_STEPS
        winner = int(standing.argmax()) if standing.sum() == 1 else -1 if is_over else None
        kinds = [kind for race in self.races for kind in rules.KINDS[race]]
        names = [name for race in self.races for name in rules.NAMES[race]]
        shown = shown.ravel() & units.alive
        return picture.draw(
            picture.Scene(
                kinds, names, _SHAPES * len(self.races), units, target, shown, captions, winner
            )
        )

    @functools.partial(jax.jit, static_argnums=0)
    def _on_map(self, sides: Side) -> tuple[Units, jax.Array, jax.Array]:
        """The units, their targets, and which of the enemy's slots each side sees."""
        kinds, units = battle.on_map(sides, self.races)
        targets = battle.targets(stats_of(kinds, units.kind), units, sides)
        return units, targets, jax.vmap(self.limits.shown)(sides, other(sides))

    def _start(self, cast: Cast, key: jax.Array) -> State:
        race_key, side_key, z_key = jax.random.split(key, 3)
        drawn = jax.random.randint(race_key, (2,), 0, len(self.races))
        choice = jnp.where(cast.race < 0, drawn, cast.race % len(self.races))
        races = jnp.array([rules.RACES.index(race) for race in self.races])[choice]
        match_ups = jnp.stack([races, other(races)], axis=1)
        coached = jax.vmap(functools.partial(self.coach.start, build_order.blank()))
        return State(
            sides=jax.vmap(side.start)(races, jax.random.split(side_key)),
            progress=coached(match_ups, cast.guided, jax.random.split(z_key)),
            pending=dict.fromkeys(
                _HEADS if self.limits.reaction else (),
                jnp.zeros((2, self.limits.reaction), jnp.int32),
            ),
            cast=cast,
            steps=jnp.int32(0),
        )

    def _advance(self, state: State, action: Action) -> State:
        issue = functools.partial(interface.issue, limits=self.limits)
        obey = functools.partial(interface.obey, limits=self.limits)
        (sides, action), pending = jax.vmap(issue)(state.sides, action), state.pending
        if self.limits.reaction:
            line = {head: jnp.column_stack([pending[head], action[head]]) for head in pending}
            action = {head: each[:, 0] for head, each in line.items()}
            pending = {head: each[:, 1:] for head, each in line.items()}
        sides, do, cell = jax.vmap(obey)(sides, other(sides), action)
        follow = functools.partial(build_order.follow, steps=state.steps)
        progress = jax.vmap(follow)(state.progress, sides, do, cell)
        sides = jax.vmap(economy.work)(battle.fight(sides, self.races))
        return State(sides, progress, pending, state.cast, state.steps + 1)

    def _show(self, state: State, valid: jax.Array) -> tuple[State, TimeStep]:
        def one(me: Side, foe: Side, progress: Progress) -> tuple[dict, dict, jax.Array]:
            types, masks = interface.offer(me, foe, self.limits)
            types &= self.limits.may_act(me) | (np.arange(len(Do)) == Do.NOTHING)
            delays = (me.wait == 0) | (np.arange(rules.DELAYS) == 0)
            seen = view.observe(me, foe, state.steps, self.limits) | {"masks": masks}
            wealth = (me.owned * jnp.asarray(rules.PRICES)[me.race]).sum() / _WEALTH
            legal = commands.legal(masks, types, delays, _HEADS)
            return seen | build_order.observe(progress, state.steps), legal, wealth

        sides = battle.look(state.sides)
        observation, legal, wealth = jax.vmap(one)(sides, other(sides), state.progress)
        standing = jnp.float32(sides.buildings.any(axis=1))
        # The clock is in the observation, so running out of time is an end like any other.
        return state._replace(sides=sides), TimeStep(
            observation=observation,
            reward=standing - other(standing),
            terminated=~standing.all() | (state.steps >= rules.MAX_STEPS),
            truncated=jnp.bool(False),
            legal=legal,
            valid=valid,
            potential=wealth - other(wealth),
        )


@functools.cache
def _spec() -> Spec:
    _, step = jax.eval_shape(Minicraft().init, jax.random.key(0))
    seen = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), step.observation)
    return Spec(observation=seen, actions=_HEADS, players=2, has_winner=True, steps_per_second=5.0)
