"""Writes down what a run's parts are made of, so that other parts cannot resume the run.

A fingerprint is flat text by name, and two are compared on the names that both have. So a field
that a later release adds blocks nothing. What an upgrade alone may change, such as bytecode or the
insides of a library's closure, has the versions in its name after an @.

Code of the user's is followed through its closures, its classes and the globals that it names. Of a
library's code only the values that it was given count, such as the rate in `optax.adam(rate)`.
"""

import argparse
import ast
import contextlib
import dataclasses
import dis
import functools
import hashlib
import importlib.metadata
import inspect
import os
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from agents.keys import is_key
from games.outside import factories

type Fingerprint = dict[str, str]
type _Entries = Iterator[tuple[str, str]]

_OURS = ("agents", "experiments", "games", "league", "losses")
_LIBRARIES = ("jax", "flax", "optax", "gymnasium", "pettingzoo", "pgx", "open_spiel", "pyspiel")
_INSTALLED = (*{sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")},)
_SETTINGS = (argparse.Namespace, types.SimpleNamespace)
_SPECIAL = ("__init__", "__post_init__", "__call__")
_WRAPPED = ("__wrapped__", "__func__", "__self__", "func", "args", "keywords", "fget", "fwd", "bwd")
"""Where methods, properties, `partial`, `jit` and `custom_vjp` keep what they call."""

_LISTED = 32
"""A container with more items is one digest."""


def of(parts: Mapping[str, Any]) -> Fingerprint:
    """Of some parts, by their names."""
    return {k: x for name, part in parts.items() for k, x in _Reader(part).read(name, part)}


def differences(old: Fingerprint, new: Fingerprint) -> list[str]:
    """A clause for each part that differs. What lies inside such a part is left out."""
    found: dict[str, str] = {}
    changed = (key for key in new if old.get(key, new[key]) != new[key])
    for key in sorted(changed, key=lambda key: (key.partition("@")[0].count("."), "@" in key)):
        name = key.partition("@")[0]
        if not any(f"{name}.".startswith(f"{outer}.") for outer in found):
            is_plain = "#" not in (new[key][:1], old[key][:1])
            found[name] = f"is {new[key]}, but was {old[key]}" if is_plain else "has changed"
    return [f"{name} {how}" for name, how in found.items()]


def digest(*contents: Any) -> str:
    data = (x if isinstance(x, bytes) else ascii(x).encode() for x in contents)
    return "#" + hashlib.sha256(b"\0".join(data)).hexdigest()[:16]


@functools.cache
def release() -> str:
    """A suffix for a name, which changes with Scrimmage's source and with its main libraries."""
    root = Path(__file__).resolve().parents[2]
    paths = sorted(path for package in _OURS for path in (root / package).rglob("*.py"))
    versions = map(importlib.metadata.version, _LIBRARIES[:3])
    return "@" + digest(*versions, *map(Path.read_bytes, paths))[1:9]


def sources(module: str, is_named: bool = False) -> list[str]:
    """The syntax of a user's module, and of those of the user's that it imports, however far.

    An installed one counts only if it `is_named`. The files are read anew, and are not run.
    """
    found, waiting = dict[Path, str](), [module]
    for name in waiting:  # which grows
        path = None if name.partition(".")[0] in (*_OURS, *_LIBRARIES) else factories.file_of(name)
        if not path or path in found or (str(path).startswith(_INSTALLED) and not is_named):
            continue
        found[path], is_named = ast.dump(tree := _parsed(path)), False
        package = name.split(".") + ["__init__"] * (path.stem == "__init__")
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                waiting += [each.name for each in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = ".".join([*package[: -node.level], *filter(None, [node.module])])
                waiting += [base, *(f"{base}.{each.name}" for each in node.names)]
    return [*found.values()]


class _Reader:
    """An installed package counts as the user's if the part itself is from there."""

    def __init__(self, part: Any) -> None:
        self._seen = dict[int, Any]()
        self._package = str(getattr(part, "__module__", "")).partition(".")[0]

    def read(self, name: str, part: Any, used: tuple[str, ...] = ()) -> _Entries:
        """`used` are the attributes that the code which holds this part may ask it for."""
        if part is None or isinstance(part, int | float | str | np.generic):
            yield name, str(part) if len(str(part)) < 100 else digest(part)
        elif isinstance(part, np.ndarray | jax.Array | bytes):
            yield name, _of_array(part)
        else:
            is_new, self._seen[id(part)] = id(part) not in self._seen, part
            yield from self._inside(name, part, used) if is_new else ()
            is_closure = inspect.isfunction(part) and not self._is_users(_home(part))
            is_closure &= "<locals>" in getattr(part, "__qualname__", "")
            yield name, "function" if is_closure else getattr(part, "__name__", type(part).__name__)

    def _inside(self, name: str, part: Any, used: tuple[str, ...]) -> _Entries:
        if isinstance(part, Mapping | list | set | frozenset) or type(part) is tuple:
            yield from self._container(name, part) if part is not os.environ else ()
        elif inspect.isfunction(part):
            yield from self._function(name, part)
        elif inspect.ismodule(part):
            own = vars(part) if self._is_users(part.__name__) else {}
            yield from self._each(name, {key: own[key] for key in used if key in own}, used)
        elif inspect.isclass(part):
            for kind in (kind for kind in part.__mro__[::-1] if self._is_users(kind.__module__)):
                own = {k: x for k, x in vars(kind).items() if k[:2] != "__" or k in _SPECIAL}
                yield from self._each(name, own)
        else:
            yield from self.read(name, type(part))
            for key, value in self._attributes(part, used).items():
                yield from self.read(f"{name}.{key}", value, (*(x for x in used if x != key),))

    def _container(self, name: str, part: Any) -> _Entries:
        part = sorted(part, key=repr) if isinstance(part, set | frozenset) else part
        items = part if isinstance(part, Mapping) else dict(enumerate(part))
        entries = [*self._each(name, items)]
        yield f"{name}{release()}", digest(len(items))
        yield from entries if len(items) <= _LISTED else [(f"{name}.all", digest(sorted(entries)))]

    def _function(self, name: str, function: Any) -> _Entries:
        codes, home = [*_nested(function.__code__)], function.__globals__
        used = tuple(dict.fromkeys(each for code in codes for each in code.co_names))
        values = {"defaults": function.__defaults__} | (function.__kwdefaults__ or {})
        for key, cell in zip(codes[0].co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # it has not been given a value yet
                values[key] = cell.cell_contents
        if self._is_users(_home(function)):
            yield f"{name}@{sys.implementation.cache_tag}", digest(*map(_instructions, codes))
            values |= {key: home[key] for key in used if key in home}
            imported = (x.argval for code in codes for x in dis.Bytecode(code) if _imports(x))
            values |= {key: digest(*own) for key in imported if (own := sources(key))}
        elif "<locals>" in codes[0].co_qualname:
            yield f"{name}{release()}", codes[0].co_qualname.partition(".")[0]
        else:
            values = {}
        yield from self._each(name, {k: x for k, x in values.items() if x is not None}, used)

    def _attributes(self, part: Any, used: tuple[str, ...]) -> dict[str, Any]:
        """Of another library's object only what is asked for, since the rest may be its caches."""
        asked: tuple[str, ...] = ()
        if dataclasses.is_dataclass(part):
            names = [f.name for f in dataclasses.fields(part) if f.compare and f.name != "parent"]
        elif self._is_users(type(part).__module__) or (isinstance(part, _SETTINGS) and not used):
            names = [*getattr(part, "__dict__", ()), *getattr(part, "_fields", ())]
        else:
            names, asked = [*getattr(part, "_fields", ()), *_WRAPPED], used
        found = dict[str, Any]()
        for name in (*names, *asked):
            with contextlib.suppress(Exception):  # it may lack it, and say so in its own way
                if not inspect.isroutine(value := getattr(part, name)) or name in names:
                    found[name] = value
        return found

    def _each(self, name: str, parts: Mapping[Any, Any], used: tuple[str, ...] = ()) -> _Entries:
        for key, part in parts.items():
            yield from self.read(f"{name}.{key}", part, used)

    def _is_users(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package in (*_OURS, *_LIBRARIES, *sys.stdlib_module_names):
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package == self._package or not file.startswith(_INSTALLED)


def _parsed(path: Path) -> ast.AST:
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # importing it will say so
        return ast.Constant(path.read_bytes())


def _home(function: Any) -> str:
    return function.__globals__.get("__name__", "__main__")


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for inner in (each for each in code.co_consts if isinstance(each, types.CodeType)):
        yield from _nested(inner)


def _instructions(code: types.CodeType) -> list[tuple[str, Any]]:
    """What it does, without its line numbers and its docstring."""

    def plain(value: Any) -> Any:
        if isinstance(value, frozenset):
            return sorted(map(repr, value))
        return None if isinstance(value, types.CodeType) else value

    return [(each.opname, plain(each.argval)) for each in dis.Bytecode(code)]


def _imports(instruction: dis.Instruction) -> bool:
    return instruction.opname == "IMPORT_NAME" and bool(instruction.argval)


def _of_array(x: Any) -> str:
    x = np.asarray(jax.random.key_data(x) if is_key(x) else x)
    return digest(x.shape, x.tolist() if x.dtype == object else x.tobytes())
