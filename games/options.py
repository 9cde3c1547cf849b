"""Dataclass fields that carry their help and bounds, so that flags can follow from them."""

import dataclasses
import math
import numbers
import os
import typing
from collections.abc import Sequence
from typing import Any

from games.errors import suggest
from games.outside import factories


def option[T](
    default: T,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    choices: Sequence[str] = (),
    factory: bool = False,
    flag: str = "",
    stored: bool = True,
    local: bool = False,
) -> T:
    """A field that is also a flag.

    Args:
        default: Its value if it is not given.
        help: A sentence that names the quantity.
        low, high, choices: The values that it may have.
        factory: Whether a `module:factory` may stand in place of the `choices`.
        flag: The flag's name, if that is not the field's.
        stored: Whether an agent or a set of demonstrations records this option of its game.
        local: Whether it belongs to one machine, so that not even a run records it.
    """
    metadata = {"help": help, "low": low, "high": high, "choices": choices, "factory": factory}
    metadata |= {"flag": flag, "stored": stored and not local, "local": local}
    return dataclasses.field(default=default, metadata=metadata)


def declared(*kinds: Any) -> dict[str, dataclasses.Field]:
    """The options among the fields of some dataclasses, by the names of their flags."""
    fields = (field for kind in kinds for field in dataclasses.fields(kind))
    return {f.metadata["flag"] or f.name: f for f in fields if "help" in f.metadata}


def kind_of(field: dataclasses.Field) -> Any:
    """`int`, `float`, `bool`, `str` or `tuple`, with `| None` and the item type removed."""
    if typing.get_origin(field.type) is tuple:
        return tuple
    return next(iter(typing.get_args(field.type)), field.type)


def choices_of(field: dataclasses.Field) -> str:
    """The choices, listed for the user."""
    own = ["module:factory"] * field.metadata["factory"]
    return ", ".join([*filter(None, field.metadata["choices"]), *own])


def checked(field: dataclasses.Field, value: Any, name: str, error: type[Exception]) -> Any:
    """The value in the field's type, or an `error` that calls the option by this `name`."""
    kind, rules = kind_of(field), field.metadata
    if kind is tuple:
        items = [value] if isinstance(value, str | os.PathLike) else value
        return tuple(_text(item, name, error) for item in items)
    if kind is str:
        value = _text(value, name, error)
        is_own = rules["factory"] and factories.is_factory(value)
        if rules["choices"] and value not in (field.default, *rules["choices"]) and not is_own:
            hint = suggest(value, rules["choices"])
            raise error(f"{name} cannot be {value!r}.{hint} It is one of {choices_of(field)}.")
        return value
    if kind is bool:
        if value not in (True, False):
            raise error(f"{name} must be true or false, not {value!r}.")
        return bool(value)
    if not isinstance(value, numbers.Real) or not -math.inf < float(value) < math.inf:
        raise error(f"{name} must be a finite number, not {value!r}.")
    if kind is int and value % 1:
        raise error(f"{name} must be a whole number, not {value}.")
    if rules["low"] is not None and value < rules["low"]:
        raise error(f"{name} must be at least {rules['low']}, not {value}.")
    if rules["high"] is not None and value > rules["high"]:
        raise error(f"{name} must be at most {rules['high']}, not {value}.")
    return kind(value)


def _text(value: Any, name: str, error: type[Exception]) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or "\0" in text:
        raise error(f"{name} must be text, not {value!r}.")
    return text
