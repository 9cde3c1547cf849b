"""Turns a person's orders, which last, into each step's actions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from games.contract import TimeStep
from games.ministar import view
from games.ministar.picture import BAR, FIELD, Scene
from games.ministar.spawn import SIZE

_ARRIVED = 0.8
_PICTURE = np.array([FIELD, FIELD + 2 * BAR])


class Commander:
    """Commands one seat. Places are shares of `render_for`'s picture, from its top left corner."""

    def __init__(self, game: Any, seat: int) -> None:
        self._game, self._size, self.sees_all = game, game.team_size, not game.sight
        self._seat, self._own = seat, range(seat * self._size, (seat + 1) * self._size)
        self._orders = dict[int, tuple[np.ndarray, int | None]]()

    def marks(self, state: Any) -> list[dict[str, Any]]:
        """The units that can be clicked. Until a draft has picked their kinds, there are none."""
        scene = self._game.scene(state, self._seat)
        return [
            {"unit": unit, "own": unit in self._own}
            | dict(zip("xy", (scene.place(unit) / _PICTURE).tolist(), strict=True))
            for unit in np.flatnonzero(_present(scene)).tolist()
        ]

    def order(self, units: Sequence[int], x: float, y: float, target: int | None) -> None:
        """Sends units at a target, or without one to a place."""
        place = SIZE * np.array([x, 1 - (y * _PICTURE[1] - BAR) / FIELD])
        self._orders |= {
            unit: (place.clip(1, SIZE - 1), target) for unit in units if unit in self._own
        }

    def action(self, state: Any, step: TimeStep) -> np.ndarray:
        """`[n]`. A draft's actions come after its picks."""
        scene, legal = self._game.scene(state, self._seat), step.legal["action"][0, self._seat]
        first = legal.shape[1] - view.FIRST_TARGET - self._size
        each = zip(self._own, legal[:, first:], strict=True)
        return first + np.array([self._choose(scene, unit, allowed) for unit, allowed in each])

    def _choose(self, scene: Scene, unit: int, legal: np.ndarray) -> int:
        """A unit without an order takes on the nearest that it can reach from where it stands."""
        units, present = scene.units, np.flatnonzero(_present(scene))
        places, me = np.column_stack([units.x, units.y]), scene.kinds[units.kind[unit]]
        team = self._seat if me.heals else 1 - self._seat
        offered = team * self._size + np.flatnonzero(legal[view.FIRST_TARGET :])
        goal, target = self._orders.get(unit, (places[unit], None))
        if target in offered.tolist():
            return view.FIRST_TARGET + target % self._size
        if target is not None:
            goal = places[target if target in present else unit]
        east, north = goal - places[unit]
        if np.hypot(east, north) > _ARRIVED:
            appeal = [-SIZE * 2, 0, north, -north, east, -east]
            return int(np.where(legal[: view.FIRST_TARGET], appeal, -np.inf).argmax())
        if target not in present:
            self._orders.pop(unit, None)
        radii = np.array([kind.radius for kind in scene.kinds])[units.kind[offered]]
        gaps = np.hypot(*(places[offered] - places[unit]).T) - radii - me.radius
        if (gaps <= me.reach + _ARRIVED).any():
            hurt = units.health[offered] / [
                scene.kinds[kind].health for kind in units.kind[offered]
            ]
            return view.FIRST_TARGET + offered[(hurt if me.heals else gaps).argmin()] % self._size
        return int(legal.argmax())


def _present(scene: Scene) -> np.ndarray:
    return scene.shown & scene.units.alive & (scene.units.kind >= 0)
