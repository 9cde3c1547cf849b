"""Turns a command line into a config, on absl flags that live only as long as the call."""

import dataclasses
import decimal
import itertools
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from absl import flags

from experiments.errors import UserError, suggest
from experiments.flags import flagfile
from experiments.flags.flagfile import Place
from games.options import checked, kind_of


class _Integer(flags.ArgumentParser):
    """Also reads `1e6` and `1_000_000`."""

    def parse(self, argument: Any) -> int:
        try:
            number = decimal.Decimal(argument)
        except decimal.InvalidOperation:
            raise ValueError("expected a whole number, such as 1000 or 1e6") from None
        if not number.is_finite() or number.adjusted() > 18 or number != int(number):
            raise ValueError("expected a whole number below 1e19")
        return int(number)


class _List(flags.ListParser):
    """The commas between a factory's arguments do not end an item."""

    def parse(self, argument: Any) -> list[str]:
        items: list[str] = []
        for item in super().parse(argument):
            last = items[-1] if items else ""
            inside = re.match(r"(\w+=)?[\w.]+:[\w.]+\(", last) and last.count("(") > last.count(")")
            items.append(f"{items.pop()},{item}" if inside else item)
        return items


_CODE = re.compile(r"(^|[=+])(gtp:|uci:|(?!scripted:)[\w.]+:[\w.])")
_PARSERS = {
    int: _Integer,
    float: flags.FloatParser,
    str: flags.ArgumentParser,
    tuple: _List,
}


def parse[C](
    config_type: type[C], argv: Sequence[str], positional: str = "", trusts: bool = False
) -> C:
    """Later flags override earlier ones. Bare words are added to the field `positional`.

    Unless it `trusts` them, flags that a run has stored cannot name code or a program.
    """
    values, words = _read(config_type, _expand(config_type, argv), trusts)
    if words and not positional:
        raise UserError(f"Unexpected argument {words[0]!r}; flags are written --name=value.")
    if words:
        values[positional] = (*values.get(positional, ()), *words)
    return config_type(**values)


def given(config_type: Any, argv: Sequence[str]) -> dict[str, Any]:
    """The flags that these arguments set."""
    return _read(config_type, _expand(config_type, argv))[0]


def _expand(config_type: type, argv: Sequence[str]) -> Iterator[tuple[Place | None, list[str]]]:
    """Runs of arguments, each after the place where it was written."""
    pending: list[str] = []
    arguments = iter(argv)
    for argument in arguments:
        if argument == "-f":  # a notebook kernel's connection file
            next(arguments, None)
        elif match := re.fullmatch(r"--?flagfile(?:=(.*))?", argument, re.DOTALL):
            yield None, pending
            pending = []
            name = next(arguments, "") if match[1] is None else match[1]
            yield from ((place, [flag]) for place, flag in flagfile.read_for(config_type, name))
        elif not argument.startswith(("-f=", "--f=")):
            pending.append(argument)
    yield None, pending


def _read(
    config_type: Any, runs: Iterable[tuple[Place | None, list[str]]], trusts: bool = False
) -> tuple[dict[str, Any], list[str]]:
    fields = {field.name: field for field in dataclasses.fields(config_type)}
    parser = flags.FlagValues()
    for name, field in fields.items():
        if kind_of(field) is bool:
            flags.DEFINE_bool(name, None, name, flag_values=parser, module_name=__name__)
        elif field.metadata["repeats"]:
            where: Any = {"flag_values": parser, "module_name": __name__}
            flags.DEFINE_multi(_List(), flags.ArgumentSerializer(), name, None, name, **where)
        else:
            reader = _PARSERS[kind_of(field)]()
            flags.DEFINE(reader, name, None, name, flag_values=parser, module_name=__name__)

    values: dict[str, Any] = {}
    words, named = [], set[tuple[str, Any]]()
    for place, arguments in runs:
        try:
            words += parser(["script", *arguments])[1:]
            read: Any = {
                name: parser[name].value for name in fields if parser[name].value is not None
            }
            is_stored = place and place.is_stored and not trusts
            for name in (name for name in read if fields[name].metadata["repeats"]):
                read[name] = [*values.get(name, ()), *itertools.chain(*read[name])]
            read = {n: checked(fields[n], x, f"--{n}", UserError) for n, x in read.items()}
            values |= read
            named |= set() if is_stored else {*read.items()}
            parser.unparse_flags()
        except flags.UnrecognizedFlagError as error:
            hint = suggest(error.flagname, [*parser, "flagfile"], prefix="--")
            raise UserError(f"{place or ''}There is no flag --{error.flagname}.{hint}") from None
        except (flags.Error, UserError) as error:
            raise UserError(f"{place or ''}{error}") from None
    unnamed = {n: x for n, x in values.items() if (n, x) not in named and _runs(fields[n], x)}
    if unnamed:
        listed = (f"--{n}={','.join(x) if isinstance(x, tuple) else x}" for n, x in unnamed.items())
        raise UserError(
            "These stored flags would run code or a program, which a stored file cannot do alone. "
            f"If you trust them, add them to the command: {shlex.join(listed)}"
        )
    return values, words


def _runs(field: dataclasses.Field, value: Any) -> bool:
    """Whether a flag may name a factory or an engine. A local one is never stored by a run."""
    items = value if isinstance(value, tuple) else [value]
    is_code = any(isinstance(item, str) and _CODE.search(item) for item in items)
    return field.name != "workdir" and (is_code or field.metadata["local"])
