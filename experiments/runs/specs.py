"""A game's settings and spec as JSON, and the names and sizes of its arrays."""

import collections
from collections.abc import Mapping
from typing import Any, Self, cast

import jax
import numpy as np

from games import Spec, registry
from games.contract import Game

_LATER = ("agents", "bounds", "info")
"""Earlier releases do not know these fields of a spec, so they are written only if they are set."""

_STORED: dict[str, Any] = {"game": ""}
_STORED |= {name: f.default for name, f in registry.OPTIONS.items() if f.metadata["stored"]}
_Fields: Any = cast(Any, collections.namedtuple("_Fields", _STORED, defaults=_STORED.values()))


class GameSettings(_Fields):
    """The arguments of `games.make` that are stored with an agent or with demonstrations."""

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> Self:
        """From JSON or flags. What is absent or None has its default."""
        given = (name for name in _STORED if content.get(name) is not None)
        return cls(**{name: type(_STORED[name])(content[name]) for name in given})

    def make(self, flags: object = None) -> Game:
        """The game. Those of its options that are not stored are read from any `flags`."""
        options = {name: getattr(flags, name) for name in registry.OPTIONS if hasattr(flags, name)}
        options |= self._asdict()
        return registry.make(options.pop("game"), **options)


def named(tree: Any, separator: str) -> dict[str, Any]:
    """The leaves of a pytree, under their paths."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator=separator): x for path, x in leaves}


def observation_bytes(spec: Spec) -> int:
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(spec.observation))


def spec_to_json(spec: Spec) -> dict[str, Any]:
    content = vars(spec) | {
        "observation": jax.tree.map(
            lambda x: [np.dtype(x.dtype).name, *map(int, x.shape)], spec.observation
        ),
        "actions": {head: int(size) for head, size in spec.actions.items()},
        "bounds": {head: spec.limits(head).tolist() for head in spec.bounds},
    }
    return {name: x for name, x in content.items() if x or name not in _LATER}


def spec_from_json(content: dict[str, Any]) -> Spec:
    """Raises `KeyError`, `TypeError` or `ValueError` if it is damaged."""
    fields: dict[str, Any] = content | {"observation": _shapes(content["observation"])}
    fields |= {name: tuple(fields.get(name, ())) for name in ("milestones", "info")}
    fields["bounds"] = {h: tuple(map(tuple, x)) for h, x in fields.get("bounds", {}).items()}
    return Spec(**fields)


def _shapes(shapes: Any) -> Any:
    if isinstance(shapes, dict):
        return {name: _shapes(part) for name, part in shapes.items()}
    dtype, *shape = shapes
    return jax.ShapeDtypeStruct(shape, np.dtype(dtype))


def difference(first: Spec, second: Spec) -> tuple[str, Any, Any] | None:
    """The first part in which two games differ for a network, and what each has there."""
    ours, theirs = spec_to_json(first), spec_to_json(second)
    parts = (
        part
        for part in ("observation", "actions", "agents", "bounds")
        if ours.get(part) != theirs.get(part)
    )
    return next(((part, ours.get(part, "none"), theirs.get(part, "none")) for part in parts), None)
