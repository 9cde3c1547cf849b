"""The text of `--help`. The defaults that it shows are the ones that a run would resolve."""

import contextlib
import dataclasses
import inspect
import textwrap
from collections.abc import Sequence
from typing import Any

from experiments.errors import UserError
from experiments.flags import flagfile, parsing
from games import registry
from games.options import choices_of

ASKS = {"-h", "-help", "--help", "--helpshort", "--helpfull"}
_FLAGFILE = "--flagfile=FILE", "A file of flags, or the name of a shipped one."


def text(config_type: Any, argv: Sequence[str]) -> str:
    """The common flags, those of each game, algorithm or method in `argv`, and then the rest."""
    fields = dataclasses.fields(config_type)
    choosers = [*dict.fromkeys(only.flag for f in fields if (only := f.metadata["only"]))]
    named, defaults = _named(config_type, argv, choosers)
    topics: dict[str, list[tuple[str, str]]] = {"The flags that most people need": [_FLAGFILE]}
    topics |= {f"For --{flag}={value}": [] for flag, value in named.items()}
    for field in fields:
        declaration, only = field, field.metadata["only"]
        about, topic = "", _topic(config_type, field)
        if only and only.flag in named and (user := only.user_of(named[only.flag])) in only.users:
            topic = f"For --{only.flag}={named[only.flag]}"
            declaration = only.users[user] if isinstance(only.users, dict) else field
        elif only and "--helpfull" in argv:
            topic, about = f"For another --{only.flag}", f" It is for {', '.join(only.users)}."
        elif only:
            continue
        if choices := choices_of(declaration):
            about = f" It is one of {choices}.{about}"
        default = defaults.get(field.name, field.default)
        flag = f"--{field.name}={'' if default in (None, ()) else flagfile.show(default)}"
        topics.setdefault(topic, []).append((flag, declaration.metadata["help"] + about))
    lines = []
    for topic, rows in filter(lambda item: item[1], topics.items()):
        lines.append(f"\n{topic}:")
        for flag, about in rows:
            lines += textwrap.wrap(f"  {flag:27} {about}", 100, subsequent_indent=" " * 30)
    if choosers:
        flags = " or ".join(f"--{flag}" for flag in choosers)
        hint = f"Give {flags} with --help for its own flags and defaults. --helpfull lists all."
        lines += ["", *textwrap.wrap(hint, 100)]
    return "\n".join(lines)


def _named(
    config_type: Any, argv: Sequence[str], choosers: Sequence[str]
) -> tuple[dict[str, str], dict[str, Any]]:
    """The choices that are named, and all defaults under them. Nothing of the user's is run."""
    named, defaults = {}, {}
    with contextlib.suppress(UserError):  # a mistake elsewhere must not withhold the help
        given = parsing.given(config_type, [each for each in argv if each not in ASKS])
        named = {flag: given[flag] for flag in choosers if flag in given}
        plain = {"game": ""} if registry.is_factory(named.get("game", "")) else {}
        defaults = vars(config_type(**named | plain).resolved()) | named
    return named, defaults


def _topic(config_type: Any, field: dataclasses.Field) -> str:
    """The `TOPIC` of the class that brought a flag, or of the first that builds on that one."""
    if field.metadata["common"]:
        return "The flags that most people need"
    classes = config_type.__mro__[::-1]
    first = next(each for each in classes if field.name in inspect.get_annotations(each))
    heirs = (each for each in classes if issubclass(each, first))
    return next((vars(each)["TOPIC"] for each in heirs if "TOPIC" in vars(each)), "Other flags")
