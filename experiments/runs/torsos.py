"""How a stored agent names a torso of the user's, and when that name may be imported."""

import ast
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn

from agents import Architecture
from experiments.errors import UserError
from games.outside import factories


def name_of(architecture: Architecture) -> str:
    """A built-in name, or `module:factory(arguments)`. A module's class is a factory too."""
    torso = architecture.torso
    if isinstance(torso, str) or architecture.factory:
        return architecture.factory or str(torso)
    arguments, is_whole = [], True
    for field in (f for f in dataclasses.fields(torso) if f.name not in ("parent", "name")):
        value = getattr(torso, field.name)
        try:
            arguments.append(f"{field.name}={ast.literal_eval(repr(value))!r}")
        except (ValueError, SyntaxError):
            is_whole &= value is field.default
    listed = ", ".join(arguments) if is_whole else "..."
    return f"{type(torso).__module__}:{type(torso).__name__}({listed})"


def made(name: str) -> dict[str, Any]:
    """The fields of an `Architecture` for a factory that the user has named."""
    return {
        "torso": factories.make(name, nn.Module, "a flax.linen module", UserError),
        "factory": name,
    }


def trusted(stored: str, named: Sequence[str | nn.Module], agent: str | Path) -> dict[str, Any]:
    """The same for a stored name, if the user has given the module or has named its factory.

    The factory may have moved to another module. It is called with the stored arguments.
    """
    factory, _, arguments = stored.partition("(")
    if len(named) == 1 and not isinstance(named[0], str):
        return {"torso": named[0]}
    if len(named) == 1 and arguments == "...)":  # they could not be written down
        return made(str(named[0]))
    for name in sorted(map(str, named), key=lambda name: not name.startswith(factory)):
        path = factories.without_arguments(name)
        same_function = path.partition(":")[2] == factory.partition(":")[2]
        if same_function and factories.has_arguments_of(stored, name, UserError):
            return made(path + stored.removeprefix(factory))
    raise UserError(
        f"{agent} has the torso {stored}, which is code, and a stored file cannot make code run. "
        f"If you trust it, add --torso={factory}, or in Python pass that name or the module as "
        "`torso=`."
    )
