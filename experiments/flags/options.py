"""Config fields with their help and bounds, checked alike from a notebook and a command line."""

import dataclasses
import math
import numbers
import os
import typing
from collections.abc import Sequence
from typing import Any, Self

from experiments.errors import UserError, suggest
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
    free: bool = False,
    grows: bool = False,
    local: bool = False,
    repeats: bool = False,
) -> T:
    """A config field.

    A `free` one does not affect what is learnt, so it may change on resume. One that `grows` is
    a budget, and a larger value extends a stored run. A `local` one belongs to this process, and is
    never stored. With `factory`, a `module:factory` may stand in place of the `choices`. A `flag`
    is its name on a command line, where the field's own name remains as an alias. A list
    that `repeats` grows each time that it is given.
    """
    metadata = {"help": help, "low": low, "high": high, "choices": choices}
    metadata |= {"factory": factory, "flag": flag, "repeats": repeats}
    metadata |= {"free": free or local, "grows": grows, "local": local}
    return dataclasses.field(default=default, metadata=metadata)


def redefault[T](owner: Any, name: str, default: T, **rules: Any) -> T:
    """A field of another class of flags, with a new default."""
    return dataclasses.field(
        default=default, metadata=owner.__dataclass_fields__[name].metadata | rules
    )


def flag_of(field: dataclasses.Field) -> str:
    return field.metadata["flag"] or field.name


def choices_of(field: dataclasses.Field) -> str:
    """Listed for the user."""
    own = ["module:factory"] * field.metadata["factory"]
    return ", ".join([*filter(None, field.metadata["choices"]), *own])


def kind_of(field: dataclasses.Field) -> Any:
    """`int`, `float`, `bool`, `str` or `tuple`, with `| None` and the item type removed."""
    if typing.get_origin(field.type) is tuple:
        return tuple
    return next(iter(typing.get_args(field.type)), field.type)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The base of every `Config`. It takes `1e6` for an integer and a `Path` for a string."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, checked(field, value))

    def resolved(self) -> Self:
        """The same settings with all defaults filled in, if they agree with each other."""
        return self

    def _with_defaults(self, defaults: dict[str, Any]) -> Self:
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)


def checked(field: dataclasses.Field, value: Any) -> Any:
    """The value in the field's type, or a `UserError` that names the flag."""
    name, kind, rules = f"--{flag_of(field)}", kind_of(field), field.metadata
    if kind is tuple:
        items = [value] if isinstance(value, str | os.PathLike) else value
        return tuple(_text(name, item) for item in items)
    if kind is str:
        value = _text(name, value)
        is_own = rules["factory"] and factories.is_factory(value)
        if rules["choices"] and value not in rules["choices"] and not is_own:
            hint = suggest(value, rules["choices"])
            raise UserError(f"{name} cannot be {value!r}.{hint} It is one of {choices_of(field)}.")
        return value
    if kind is bool:
        if value not in (True, False):
            raise UserError(f"{name} must be true or false, not {value!r}.")
        return bool(value)
    if not isinstance(value, numbers.Real) or not -math.inf < float(value) < math.inf:
        raise UserError(f"{name} must be a finite number, not {value!r}.")
    if kind is int and value % 1:
        raise UserError(f"{name} must be a whole number, not {value}.")
    if rules["low"] is not None and value < rules["low"]:
        raise UserError(f"{name} must be at least {rules['low']}, not {value}.")
    if rules["high"] is not None and value > rules["high"]:
        raise UserError(f"{name} must be at most {rules['high']}, not {value}.")
    return kind(value)


def _text(name: str, value: Any) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or "\0" in text:
        raise UserError(f"{name} must be text, not {value!r}.")
    return text
