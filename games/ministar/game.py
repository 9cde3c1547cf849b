"""Two equal teams fight, and each unit is an agent.

The setting is that of "Efficient Parallel Design for Self-Play in Two-Player Zero-Sum Games",
whose MiniStar runs StarCraft II itself. This one is a simulator.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games.contract import Action, GameError, Spec, TimeStep
from games.ministar import bot, combat, picture, spawn, view
from games.ministar.batching import batch_last
from games.ministar.combat import Units
from games.ministar.commanding import Commander
from games.ministar.units import RACES, UNITS, Stats, stats_of

LOOPS_PER_STEP = 8
MAX_STEPS = 200
MAX_TEAM_SIZE = 20
_GRAIN = 4096  # scores are multiples of its inverse, so that rewards add up without rounding


class State(NamedTuple):
    """The units, their last targets, the steps so far, and the first seat's total reward."""

    units: Units
    target: jax.Array
    steps: jax.Array
    score: jax.Array


@dataclasses.dataclass(frozen=True)
class MiniStar:
    """A team loses when it has no unit left that can attack.

    Rewards are zero-sum. They follow the lead in health and shields, as a share of a team's
    whole, and a win adds 1. If both teams fall or time runs out, the lead is taken back. So a
    total is positive for a win, and exactly 0 for a draw.

    Attributes:
        race: `terran`, `zerg` or `protoss`, for both teams.
        team_size: Units on each side.
        sight: How far a unit sees; 0 is the whole map.
    """

    race: str = "terran"
    team_size: int = 5
    sight: float = 0.0

    scripts_seats_apart = True

    def __post_init__(self) -> None:
        if self.race not in RACES:
            raise GameError(f"MiniStar's races are {', '.join(RACES)}, not {self.race!r}.")
        if self.team_size not in range(1, MAX_TEAM_SIZE + 1):
            raise GameError(f"team_size is from 1 to {MAX_TEAM_SIZE}, not {self.team_size}.")

    @functools.cached_property
    def spec(self) -> Spec:
        n = self.team_size
        return Spec(
            observation={
                "own": jax.ShapeDtypeStruct((n, len(view.Own)), jnp.float32),
                "others": jax.ShapeDtypeStruct((n, 2 * n, len(view.Seen)), jnp.float16),
            },
            actions={"action": view.FIRST_TARGET + n},
            agents=n,
            players=2,
            has_winner=True,
            steps_per_second=5.0,
        )

    @property
    def kinds(self) -> list[Stats]:
        return [UNITS[name] for name in RACES[self.race]]

    @property
    def names(self) -> Sequence[str]:
        return RACES[self.race]

    @property
    def action_names(self) -> list[str]:
        targets = (f"target {unit + 1}" for unit in range(self.team_size))
        return ["nothing", "stop", "north", "south", "east", "west", *targets]

    def init(self, key: jax.Array) -> tuple[State, TimeStep]:
        return self.start(spawn.spawn(self.kinds, self.team_size, key))

    def start(self, units: Units) -> tuple[State, TimeStep]:
        """An episode with these units, the first seat's first."""
        state = State(units, jnp.full(len(units.x), -1, jnp.int32), jnp.int32(0), jnp.float32(0))
        return state, self._time_step(state)

    def step(self, state: State, action: Action, key: jax.Array) -> tuple[State, TimeStep]:
        state, reward, over = self._advance(state, action)
        return state, self._time_step(state, reward, over)

    def first_step_of(self, state: State) -> TimeStep:
        return self._time_step(state)

    def scripted(self, step: TimeStep) -> Action:
        """What the bot would do in each seat."""
        choose = jax.vmap(jax.vmap(functools.partial(bot.choose, self.kinds)))
        own, others = step.observation["own"], step.observation["others"]
        return {"action": choose(own, others, step.legal["action"])}

    def render(self, state: State) -> np.ndarray:
        scene = self.scene(state)
        return picture.draw(scene._replace(window=picture.around(scene.units)))

    def render_for(self, state: State, seat: int) -> np.ndarray:
        return picture.draw(self.scene(state, seat))

    def commander(self, seat: int) -> Commander:
        return Commander(self, seat)

    def scene(self, state: State, seat: int | None = None) -> picture.Scene:
        """The whole map, with the units that a seat sees, or with all."""
        units, target, steps, score = jax.device_get(state)
        shown = np.ones(len(target), bool)
        if seat is not None and self.sight:
            near = np.hypot(units.x - units.x[:, None], units.y - units.y[:, None]) <= self.sight
            shown = near[units.alive & (units.team == seat)].any(axis=0) | (units.team == seat)
        counts = (units.alive & shown).reshape(2, -1).sum(axis=1)
        armed = units.alive & (np.array([kind.damage for kind in self.kinds])[units.kind] > 0)
        winner = int(score < 0) if abs(score) >= 1 else None
        winner = -1 if winner is None and (steps >= MAX_STEPS or not armed.any()) else winner
        captions = [f"{count} of {self.team_size} units" for count in counts]
        return picture.Scene(
            self.kinds, self.names, range(3), units, target, shown, captions, winner
        )

    def _advance(self, state: State, action: Action) -> tuple[State, jax.Array, jax.Array]:
        stats = stats_of(self.kinds, state.units.kind)
        orders = view.orders(stats, state.units, jnp.ravel(action["action"]))
        fight = functools.partial(combat.fight, self.kinds, loops=LOOPS_PER_STEP, size=spawn.SIZE)
        units = batch_last(fight)(state.units, orders)

        armed = (units.alive & (stats.damage > 0)).reshape(2, -1).any(axis=1)
        decided = ~armed.all() & ~combat.about_to_burst(stats, units).any()
        over = decided | (state.steps + 1 >= MAX_STEPS)
        left = ((units.health + units.shield) * units.alive).reshape(2, -1).sum(axis=1)
        whole = (stats.health + stats.shield).sum() / 2
        lead = jnp.round((left[0] - left[1]) / whole * _GRAIN) / _GRAIN
        winner = jnp.float32(armed[0]) - armed[1]
        score = jnp.where(over, winner * (1 + jnp.maximum(winner * lead, 0)), lead)

        reward = (score - state.score) * jnp.array([1, -1])
        return State(units, orders.target, state.steps + 1, score), reward, over

    def _time_step(
        self, state: State, reward: jax.Array | None = None, over: jax.Array | bool = False
    ) -> TimeStep:
        # The clock is in the observation, so running out of time is an end like any other.
        look = batch_last(functools.partial(view.look, self.kinds, sight=self.sight))
        observation, legal = look(state.units, state.steps / MAX_STEPS)
        return TimeStep.of(self.spec, observation, reward, terminated=over, legal={"action": legal})
