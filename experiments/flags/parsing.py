"""Turns a command line into a config, on absl flags that live only as long as the call."""

import dataclasses
import decimal
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from absl import flags

from experiments.errors import UserError, suggest
from experiments.flags import flagfile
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


_PARSERS = {
    int: _Integer,
    float: flags.FloatParser,
    str: flags.ArgumentParser,
    tuple: _List,
}


def parse[C](config_type: type[C], argv: Sequence[str], positional: str = "") -> C:
    """Later flags override earlier ones. Bare words are added to the field `positional`."""
    values, words = _read(config_type, _expand(config_type, argv))
    if words and not positional:
        raise UserError(f"Unexpected argument {words[0]!r}; flags are written --name=value.")
    if words:
        values[positional] = (*values.get(positional, ()), *words)
    return config_type(**values)


def given(config_type: Any, argv: Sequence[str]) -> dict[str, Any]:
    """The flags that these arguments set."""
    return _read(config_type, _expand(config_type, argv))[0]


def _expand(config_type: type, argv: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Runs of arguments, each after the place where it was written."""
    pending: list[str] = []
    arguments = iter(argv)
    for argument in arguments:
        if argument == "-f":  # a notebook kernel's connection file
            next(arguments, None)
        elif match := re.fullmatch(r"--?flagfile(?:=(.*))?", argument, re.DOTALL):
            yield "", pending
            pending = []
            name = next(arguments, "") if match[1] is None else match[1]
            yield from ((place, [flag]) for place, flag in flagfile.read_for(config_type, name))
        elif not argument.startswith(("-f=", "--f=")):
            pending.append(argument)
    yield "", pending


def _read(
    config_type: Any, runs: Iterable[tuple[str, list[str]]]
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
    words = []
    for place, arguments in runs:
        try:
            words += parser(["script", *arguments])[1:]
            read: Any = {
                name: parser[name].value for name in fields if parser[name].value is not None
            }
            for name in (name for name in read if fields[name].metadata["repeats"]):
                read[name] = [*values.get(name, ()), *itertools.chain(*read[name])]
            values |= {
                n: checked(fields[n], value, f"--{n}", UserError) for n, value in read.items()
            }
            parser.unparse_flags()
        except flags.UnrecognizedFlagError as error:
            hint = suggest(error.flagname, [*parser, "flagfile"], prefix="--")
            raise UserError(f"{place}There is no flag --{error.flagname}.{hint}") from None
        except (flags.Error, UserError) as error:
            raise UserError(f"{place}{error}") from None
    return values, words
