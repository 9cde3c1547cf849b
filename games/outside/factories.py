"""Names of the form `module:factory(arguments)`, by which users bring parts of their own.

Arguments are Python literals, and a bare word is text. Nothing in them is evaluated.
"""

import ast
import importlib.machinery
import inspect
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from games.errors import suggest

_NAME = re.compile(r"([\w.]+):([\w.]+)(\(.*\))?")


def is_factory(name: str) -> bool:
    """Whether a name has this form. Nothing is imported."""
    return bool(_NAME.fullmatch(name))


def without_arguments(name: str) -> str:
    """The `module:factory` alone."""
    return name.partition("(")[0]


def has_arguments_of(name: str, other: str, error: type[Exception]) -> bool:
    """Whether each argument in the `other` name is in this one too, with the same value."""
    (ours, our_keywords), (theirs, their_keywords) = (
        arguments(each.removeprefix(without_arguments(each)) or "()", error)
        for each in (name, other)
    )
    return ours[: len(theirs)] == theirs and our_keywords | their_keywords == our_keywords


def keywords(name: str, error: type[Exception]) -> dict[str, Any]:
    """The arguments in a name such as `game(size=3)`, all of which must have names."""
    unnamed, named = arguments(name.removeprefix(without_arguments(name)) or "()", error)
    if unnamed:
        raise error(f"The arguments of {name} need names, as in (max_steps=200).")
    return named


def load(name: str, error: type[Exception]) -> Callable[..., Any]:
    """Imports the factory, and binds its arguments. Each failure, now or later, is an `error`."""
    return partial(_call, _bound(name, error), name, error)


def lacks(name: str, error: type[Exception], among: Sequence[str]) -> list[str]:
    """Those of some arguments that the factory requires, and that its name does not give."""
    try:
        needed = inspect.signature(_bound(name, error)).parameters.values()
    except ValueError:  # a function from C has no signature
        return []
    return [each.name for each in needed if each.name in among and each.default is each.empty]


def named(name: str, error: type[Exception]) -> Any:
    """Imports the factory itself, without calling it."""
    return _bound(name, error).func


def _bound(name: str, error: type[Exception]) -> partial:
    if not (match := _NAME.fullmatch(name)):
        raise error(f"{name!r} is not of the form module:factory or module:factory(name=value).")
    unnamed, keywords = arguments(match[3] or "()", error)
    _reach_working_folder()
    try:
        factory: Any = importlib.import_module(match[1])
    except Exception as cause:
        raise error(f"Cannot import {match[1]!r} for {name}: {cause!r}") from cause
    for attribute in match[2].split("."):
        known, factory = dir(factory), getattr(factory, attribute, None)
    if not callable(factory):
        raise error(f"{match[1]} has no function {match[2]!r}.{suggest(attribute, known)}")
    return partial(factory, *unnamed, **keywords)


def make(name: str, kind: Any, what: str, error: type[Exception]) -> Any:
    """What the factory returns, if it is of a `kind` that `what` describes."""
    made = load(name, error)()
    if not isinstance(made, kind) or isinstance(made, type):
        raise error(f"{name} must return {what}, and it returned {made!r:.80}.")
    return made


def file_of(module: str) -> Path | None:
    """A module's source file, if it has one. Not even its package is imported."""
    _reach_working_folder()
    spec, places = None, None
    for name in module.split("."):
        if places == [] or not (spec := importlib.machinery.PathFinder.find_spec(name, places)):
            return None
        places = [*(spec.submodule_search_locations or ())]
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _reach_working_folder() -> None:
    """A script's own folder is on the path, but users expect their working folder to be."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _call(factory: Callable[..., Any], name: str, error: type[Exception], **more: Any) -> Any:
    try:
        return factory(**more)
    except Exception as cause:
        raise error(f"The factory {name} failed: {cause!r}") from cause


def arguments(text: str, error: type[Exception]) -> tuple[list[Any], dict[str, Any]]:
    """Those without a name and those with one, from a text such as `(1, width=64)`."""

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return {"true": True, "false": False}.get(node.id, node.id)
        return ast.literal_eval(node)

    try:
        match ast.parse(f"f{text}", mode="eval").body:
            case ast.Call(ast.Name(), unnamed, keywords) if all(k.arg for k in keywords):
                return [*map(value, unnamed)], {str(k.arg): value(k.value) for k in keywords}
    except (SyntaxError, ValueError, TypeError, RecursionError):
        pass
    raise error(
        f"Cannot read the arguments {text}. They are numbers, words or other Python literals, as "
        "in (width=64, activation=relu)."
    )
