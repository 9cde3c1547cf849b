"""MiniStar with a cycle in it: each side first picks its own units, unseen by the other."""

import dataclasses
import functools

import jax
import jax.numpy as jnp

from games.contract import Action, Spec, TimeStep
from games.ministar import spawn
from games.ministar.combat import Units
from games.ministar.game import MiniStar, State
from games.ministar.units import Stats

_BODY = Stats(100, 2.25, 0.5, 5, cooldown=1.0)
KINDS = [
    _BODY._replace(damage=10, against_armoured=12.5, light=True),
    _BODY._replace(damage=15, armoured=True),
    _BODY._replace(damage=10, against_light=5),
]
"""Lancers beat guards, guards beat rangers, and rangers beat lancers, each by 3 to 2 in damage.

They are not StarCraft's. With one speed and one range for all, no manoeuvre can break the cycle.
"""

_PICKS, _UNPICKED = len(KINDS), -1


@dataclasses.dataclass(frozen=True)
class Draft(MiniStar):
    """On the first step, each unit's first three actions pick its kind. MiniStar's follow them."""

    @functools.cached_property
    def spec(self) -> Spec:
        plain = MiniStar(team_size=self.team_size).spec
        return dataclasses.replace(plain, actions={"action": _PICKS + plain.actions["action"]})

    @property
    def kinds(self) -> list[Stats]:
        return KINDS

    @property
    def names(self) -> tuple[str, ...]:
        return "lancer", "guard", "ranger"

    @property
    def action_names(self) -> list[str]:
        return [*self.names, *super().action_names]

    def first_moves(self) -> dict[str, Action]:
        """An exploiter is also tried with a whole team of each kind."""
        return {f"{name}s": {"action": kind} for kind, name in enumerate(self.names)}

    def init(self, key: jax.Array) -> tuple[State, TimeStep]:
        units = spawn.spawn(KINDS, self.team_size, key)
        return self.start(units._replace(kind=jnp.full_like(units.kind, _UNPICKED)))

    def scripted(self, step: TimeStep) -> Action:
        """The bot picks the kinds in turn, and fights as it does in MiniStar."""
        legal, picks = step.legal["action"], jnp.arange(self.team_size) % _PICKS
        fights = super().scripted(step._replace(legal={"action": legal[..., _PICKS:]}))
        return {"action": jnp.where(legal[..., 0], picks, _PICKS + fights["action"])}

    def _advance(self, state: State, action: Action) -> tuple[State, jax.Array, jax.Array]:
        units = state.units
        picks = jnp.ravel(action["action"])
        picked = Units.fresh(KINDS, picks.clip(max=_PICKS - 1), units.team, units.x, units.y)
        return jax.tree.map(
            functools.partial(jnp.where, units.kind[0] == _UNPICKED),
            (state._replace(units=picked), jnp.zeros(2), False),
            super()._advance(state, {"action": action["action"] - _PICKS}),
        )

    def _time_step(
        self, state: State, reward: jax.Array | None = None, over: jax.Array | bool = False
    ) -> TimeStep:
        step, picking = super()._time_step(state, reward, over), state.units.kind[0] == _UNPICKED
        picks = jnp.full((2, self.team_size, _PICKS), picking)
        return step._replace(legal={"action": jnp.dstack([picks, step.legal["action"] & ~picking])})
