"""A game's settings and spec as JSON, and the names and sizes of its arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from games import Spec, make
from games.contract import Game


class GameSettings(NamedTuple):
    """The arguments of `games.make` that are stored with an agent or with demonstrations."""

    game: str = ""
    observation: str = ""
    team_size: int = 0
    sight: float = 0.0
    reaction: int = 0
    max_actions: int = 0
    camera: int = 0
    map: str = ""
    fog: bool = False

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> "GameSettings":
        """From JSON or flags. What is absent or None has its default."""
        defaults = cls._field_defaults.items()
        return cls(*(type(default)(content.get(name) or default) for name, default in defaults))

    def make(
        self, sticky_actions: float = 0.0, microrts_path: str = "", time_limit: int = 0
    ) -> Game:
        options: dict[str, Any] = self._asdict() | {"time_limit": time_limit}
        name = options.pop("game")
        return make(name, sticky_actions=sticky_actions, microrts_path=microrts_path, **options)


def named(tree: Any, separator: str) -> dict[str, Any]:
    """The leaves of a pytree, under their paths."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator=separator): x for path, x in leaves}


def observation_bytes(spec: Spec) -> int:
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(spec.observation))


def spec_to_json(spec: Spec) -> dict[str, Any]:
    return vars(spec) | {
        "observation": jax.tree.map(
            lambda x: [np.dtype(x.dtype).name, *map(int, x.shape)], spec.observation
        ),
        "actions": {head: int(size) for head, size in spec.actions.items()},
    }


def spec_from_json(content: dict[str, Any]) -> Spec:
    """Raises `KeyError`, `TypeError` or `ValueError` if it is damaged."""
    fields: dict[str, Any] = content | {"observation": _shapes(content["observation"])}
    fields["milestones"] = tuple(fields.get("milestones", ()))
    return Spec(**fields)


def _shapes(shapes: Any) -> Any:
    if isinstance(shapes, dict):
        return {name: _shapes(part) for name, part in shapes.items()}
    dtype, *shape = shapes
    return jax.ShapeDtypeStruct(shape, np.dtype(dtype))


def difference(first: Spec, second: Spec) -> tuple[str, Any, Any] | None:
    """The first part in which two games differ for a network, and what each has there."""
    ours, theirs = spec_to_json(first), spec_to_json(second)
    parts = (part for part in ("observation", "actions") if ours[part] != theirs[part])
    return next(((part, ours[part], theirs[part]) for part in parts), None)
