"""RoShamBo in the registry."""

from typing import Any

from games.entry import Entry
from games.roshambo.game import RoShamBo


def _twin(spiel: Any) -> RoShamBo | None:
    rules = spiel.get_parameters()
    is_ours = rules.get("stage_game") == {"name": "matrix_rps"}
    return RoShamBo(rules["num_repetitions"]) if is_ours else None


ROSHAMBO = Entry(
    make=lambda *_: RoShamBo(), names=("roshambo",), players="games.roshambo.players", twin=_twin
)
