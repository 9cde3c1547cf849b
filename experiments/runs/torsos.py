"""How a stored agent names a torso of the user's, and when that name may be imported."""

import ast
import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn

from agents import Architecture
from experiments.errors import UserError
from games import factories


def name_of(architecture: Architecture) -> str:
    """A built-in name, or `module:factory(arguments)`. A module's class is a factory too."""
    torso = architecture.torso
    if isinstance(torso, str) or architecture.factory:
        return architecture.factory or str(torso)
    arguments = []
    for name in (f.name for f in dataclasses.fields(torso) if f.name not in ("parent", "name")):
        with contextlib.suppress(ValueError, SyntaxError):  # it is not a literal
            arguments.append(f"{name}={ast.literal_eval(repr(getattr(torso, name)))!r}")
    return f"{type(torso).__module__}:{type(torso).__name__}({', '.join(arguments)})"


def made(name: str) -> dict[str, Any]:
    """The fields of an `Architecture` for a factory that the user has named."""
    return {
        "torso": factories.make(name, nn.Module, "a flax.linen module", UserError),
        "factory": name,
    }


def trusted(stored: str, named: Sequence[str | nn.Module], agent: str | Path) -> dict[str, Any]:
    """The same for a stored name, which is used only if the user has named its factory too.

    A lone torso with another name stands in for it, since a module may have been moved.
    """
    if {stored, factories.without_arguments(stored)} & {n for n in named if isinstance(n, str)}:
        return made(stored)
    if len(named) != 1:
        raise UserError(
            f"{agent} has the torso {stored}, which is code, and a stored file cannot make code "
            f"run. If you trust it, add --torso={factories.without_arguments(stored)}, or in "
            "Python pass that name or the module as `torso=`."
        )
    return made(named[0]) if isinstance(named[0], str) else {"torso": named[0]}
