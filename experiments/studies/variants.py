"""The settings of each run in a study, from its flagfiles and from the study's own flags."""

import collections
import dataclasses
import os
import re
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from experiments.errors import UserError
from experiments.flags import flagfile, parsing, script
from experiments.flags.options import Options, option
from experiments.flags.schemes import METHODS
from games.outside import factories


@dataclasses.dataclass(frozen=True, kw_only=True)
class StudyFlags(Options):
    TOPIC = "The study"

    seeds: int = option(3, "Each variant runs with so many seeds.", low=1, high=1000)
    seed: int = option(0, "This is the first of those seeds.", low=0, high=2**31 - 1)
    workdir: str = option("", "The runs, the summary and the report go into this folder.")

    @property
    def _seeds(self) -> range:
        return range(self.seed, self.seed + self.seeds)


def split(variant: str) -> tuple[str, str, list[str]]:
    """A variant such as `wide=psro+width=32+lstm=8`: its name, its first part and its own flags."""
    if os.path.isfile(variant):  # noqa: PTH113
        return Path(variant).stem, variant, []
    first, *flags = re.split(r"\+(?=\w+=)", variant)
    name = first if factories.is_factory(first) else Path(first).stem
    if not os.path.isfile(first) and (named := re.fullmatch(r"(\w+)=(.+)", first)):  # noqa: PTH113
        name, first = named.groups()
    return name, first, [f"--{flag}" for flag in flags]


def name_of(variant: str) -> str:
    return split(variant)[0]


def places(names: Iterable[str]) -> dict[str, str]:
    """A folder's name for each. One that would lose a difference gets a digest of the whole."""
    plain = {name: re.sub(r"[^\w.-]", "_", name)[:120] for name in names}
    taken = collections.Counter(place.lower() for place in plain.values())
    return {
        name: place if taken[place.lower()] == 1 else f"{place}_{zlib.crc32(os.fsencode(name)):08x}"
        for name, place in plain.items()
    }


def flags_of(config_type: type, variant: str, is_scheme: bool = False) -> dict[str, Any]:
    """What a flagfile sets. A variant that `is_scheme` may also be a method or a module:factory."""
    _, variant, own = split(variant)
    if is_scheme and (variant in METHODS or factories.is_factory(variant)):
        return {"method": variant} | parsing.given(config_type, own)
    try:
        path = variant and flagfile.find(variant)
    except UserError as error:
        others = f" A variant may also be {', '.join(METHODS)} or module:factory." * is_scheme
        raise UserError(f"{error}{others}") from None
    return parsing.given(config_type, [f"--flagfile={path}"] * bool(path) + own)


def overridden(name: str, flags: Mapping[str, Any], **fixed: Any) -> dict[str, Any]:
    """The flags with those that the study fixes. The user is told of each that is replaced."""
    for flag in fixed.keys() & flags.keys():
        if flags[flag] != fixed[flag]:
            script.note(
                f"The study sets --{flag}={flagfile.show(fixed[flag])} in place of {name}'s."
            )
    return {**flags, **fixed}


def own_torsos(*runs: Any) -> tuple[str, ...]:
    """Those that an evaluation of these runs has to name."""
    return tuple(dict.fromkeys(run.torso for run in runs if factories.is_factory(run.torso)))
