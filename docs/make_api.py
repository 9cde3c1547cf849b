"""Writes api.md from the docstrings of all public names: `python docs/make_api.py`."""

import ast
import dataclasses
import functools
import importlib
import inspect
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAliasType

ROOT = Path(__file__).parents[1]
PACKAGES = ("losses", "league", "games", "agents", "experiments")
# The members of a trainer that only `training.run` and the scripts use, and dataclasses' `KW_ONLY`.
_INTERNAL = {"_", "carry_out", "growing", "iterate", "name", "placed", "transient"}
_OPENING = """# API reference

These are all the public names. `docs/make_api.py` writes this page from their docstrings.
Each script also has a frozen `Config`, whose fields are the flags that its `--helpfull` lists, and
`main(argv)`, which parses flags and prints the summary. A class takes the fields after a `*`
by keyword alone.
"""


def page() -> str:
    """The whole reference, as Markdown."""
    parts = [*(part for name in _modules() for part in _module(name)), *_types()]
    return "\n".join([_OPENING, *(f"{part}\n" for part in parts)])


def _types() -> Iterator[str]:
    """The aliases and classes that a signature mentions, and that have no entry of their own."""
    found = {"- `State` is a trainer's own named tuple, which its `init` returns."}

    def define(code: str, modules: Iterable[str]) -> None:
        names = {name: x for each in modules for name, x in vars(sys.modules[each]).items()}
        for name in {*re.findall(r"\b[A-Z]\w+", code)} & names.keys() - {"State"}:
            kind, module = names[name], getattr(names[name], "__module__", "")
            if module.split(".")[0] not in PACKAGES or any(kind is each for each in _public()):
                continue
            if isinstance(kind, type):
                about = (kind.__doc__ or "").partition("\n")[0]
                found.add(f"- `{name}` is a class in `{module}`. {about}")
            elif isinstance(kind, TypeAliasType):
                source = inspect.getsource(sys.modules[module])
                (value,) = re.findall(rf"(?m)^type {kind.__name__} = (.*)", source)
                found.add(f"- `{name}` is `{value}` in `{module}`.")
                define(value, [module])

    for member in (each for each in _public() if each.__name__ not in ("Config", "main")):
        code = re.findall(r"(?s)```py.*?```|`\.[^`]*`", "\n".join(filter(None, _member(member))))
        define(" ".join(code), [x.__module__ for x in getattr(member, "__mro__", [member])[::-1]])
    yield from ("## Other types", "\n".join(sorted(found)))


def _modules() -> Iterator[str]:
    for package in PACKAGES:
        paths = (ROOT / package).rglob("*.py")
        public = (path for path in paths if "\n__all__ = " in path.read_text("utf-8"))
        names = (".".join(path.relative_to(ROOT).with_suffix("").parts) for path in public)
        yield from sorted(name.removesuffix(".__init__") for name in names)


def _module(name: str) -> Iterator[str]:
    module = importlib.import_module(name)
    is_script = hasattr(module, "main")
    about = inspect.getdoc(module) or ""
    yield from (f"## {name}", about.partition("\n")[0] if is_script else _prose(about))
    for member in (
        each for each in module.__all__ if not is_script or each not in ("Config", "main")
    ):
        yield f"### {name}.{member}"
        yield from filter(None, _member(getattr(module, member)))


def _member(member: Any) -> Iterator[str]:
    node = _node(member)
    if isinstance(node, ast.FunctionDef):
        yield from (_code([_signature(node)]), _prose(ast.get_docstring(node)))
        return
    ours = [base for base in member.__mro__[::-1] if base.__module__.split(".")[0] in PACKAGES]
    # A public base has an entry of its own. What comes from a private one is told here.
    parents = [base for base in ours[:-1] if base in _public()]
    told = [_node(base) for base in ours if not any(issubclass(each, base) for each in parents)]
    lines = [line for base in ours for line in _node(base).body]
    title = f"class {node.name}" + "".join(f"({base.__name__})" for base in parents[-1:])
    yield _code([title, *(f"    {field}" for field in _fields(member, lines))])
    yield _prose(_with_inherited_attributes(told))
    yield from _methods([line for each in told for line in each.body])


@functools.cache
def _public() -> list[Any]:
    modules = map(importlib.import_module, _modules())
    return [getattr(module, name) for module in modules for name in module.__all__]


def _fields(member: type, lines: list[ast.stmt]) -> list[str]:
    """Those after a `*` are given by keyword."""
    fields = {ast.unparse(x.target): _plain(x) for x in lines if isinstance(x, ast.AnnAssign)}
    fields |= {
        ast.unparse(x.targets[0]): ast.unparse(x) for x in lines if isinstance(x, ast.Assign)
    }
    declared = dataclasses.fields(member) if dataclasses.is_dataclass(member) else ()
    by_keyword = {field.name for field in declared if field.kw_only}
    shown = {name: text for name, text in fields.items() if name not in _INTERNAL}
    last = [text for name, text in shown.items() if name in by_keyword]
    return [text for text in shown.values() if text not in last] + ["*"] * bool(last) + last


def _plain(line: ast.AnnAssign) -> str:
    """A field with its default and any help, and without the rest of the call that declares it."""
    head, call = f"{ast.unparse(line.target)}: {ast.unparse(line.annotation)}", line.value
    if not isinstance(call, ast.Call) or ast.unparse(call.func) not in (
        "option",
        "dataclasses.field",
    ):
        return ast.unparse(line)
    if call.args:
        return f"{head} = {ast.unparse(call.args[0])}  # {ast.literal_eval(call.args[1])}"
    given = {x.arg: ast.unparse(x.value) for x in call.keywords}
    if factory := given.get("default_factory"):
        given["default"] = factory.removeprefix("lambda: ") + "()" * ("lambda" not in factory)
    return f"{head} = {given['default']}" if "default" in given else head


def _with_inherited_attributes(classes: list[ast.ClassDef]) -> str:
    """The last one's docstring, with the entries that the others have under `Attributes:`."""
    *inherited, own = (ast.get_docstring(each) or "" for each in classes)
    sections = (about.partition("\nAttributes:")[2] for about in inherited)
    entries = (
        found for each in sections for found in re.findall(r"\n    (\w+)(.*(?:\n {8}.*)*)", each)
    )
    more = "".join(f"\n    {name}{rest}" for name, rest in entries if name not in _INTERNAL)
    return own + "\n\nAttributes:" * bool(more and "\nAttributes:" not in own) + more


def _methods(lines: list[ast.stmt]) -> Iterator[str]:
    """A method without a docstring has that of the one that it overrides."""
    methods = [line for line in lines if isinstance(line, ast.FunctionDef)]
    abouts = {each.name: about for each in methods if (about := ast.get_docstring(each))}
    for name, method in {each.name: each for each in methods}.items():
        is_public = name in abouts and name not in _INTERNAL and not re.match("_[a-z]", name)
        if is_public or name == "__init__":
            is_property = any("property" in ast.unparse(each) for each in method.decorator_list)
            title = name if is_property else _signature(method)
            yield f"`.{title}`\n{_prose(abouts.get(name))}".rstrip()


def _node(member: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(member))).body[0]


def _signature(node: ast.FunctionDef) -> str:
    """As it is written: `inspect` would spell out aliases such as `ArrayLike`."""
    returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    return f"{node.name}({ast.unparse(node.args)}){returns}"


def _code(lines: list[str]) -> str:
    wrapped = (
        line if "#" in line else textwrap.fill(line, 100, subsequent_indent="    ")
        for line in lines
    )
    return "\n".join(["```py", *wrapped, "```"])


def _prose(docstring: str | None) -> str:
    """The entries under `Args:` and the like become a list."""
    return re.sub(r"(?m)^    (\w+(?:, \w+)*):", r"- `\1`:", docstring or "").replace(" " * 8, "  ")


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
