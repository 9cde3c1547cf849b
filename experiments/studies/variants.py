"""The settings of each run in a study, from its flagfiles and from the study's own flags."""

import collections
import dataclasses
import os
import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from experiments.errors import UserError
from experiments.flags import flagfile, parsing, script
from experiments.flags.options import Options, option, redefault
from experiments.flags.schemes import METHODS
from games.outside import factories


@dataclasses.dataclass(frozen=True, kw_only=True)
class StudyFlags(Options):
    TOPIC = "The study"
    PASSED: ClassVar[tuple[str, ...]] = ()

    seeds: int = option(
        3, "The number of seeds with which each variant runs.", low=1, high=1000, common=True
    )
    seed: int = option(0, "The first of those seeds.", low=0, high=2**31 - 1)
    workdir: str = option("", "The folder for the runs, the summary and the report.", common=True)

    def passed(self) -> dict[str, Any]:
        """The flags of its trainers that the study was given."""
        return {flag: value for flag in self.PASSED if (value := getattr(self, flag)) is not None}


def passes_on[C: type](*trainers: type, without: Sequence[str] = ()) -> Callable[[C], C]:
    """Gives a study's `Config` the flags of some scripts that it lacks, with None for unset."""

    def extended(study: Any) -> Any:
        taken = {field.name for field in dataclasses.fields(study)} | {*without}
        fields = {
            field.name: (field.name, field.type, redefault(trainer, field.name, None, common=False))
            for trainer in reversed(trainers)
            for field in dataclasses.fields(trainer)
            if field.name not in taken and not field.metadata["local"]
        }
        topic = f"Passed to {' or '.join(f'{flagfile.script_of(each)}.py' for each in trainers)}"
        more: dict[str, Any] = {"bases": (study,), "module": study.__module__}
        more["namespace"] = {"TOPIC": topic, "PASSED": (*fields,), "__doc__": study.__doc__}
        return dataclasses.make_dataclass(
            "Config", fields.values(), frozen=True, kw_only=True, **more
        )

    return extended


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


def scheme_flags(config_type: type, variant: str, shared: Mapping[str, Any]) -> dict[str, Any]:
    """A scheme's flags over those that are `shared`. The user is told of each that it replaces."""
    own = flags_of(config_type, variant, is_scheme=True)
    for flag in (flag for flag in shared if own.get(flag, shared[flag]) != shared[flag]):
        ours, theirs = flagfile.show(own[flag]), flagfile.show(shared[flag])
        script.note(f"{name_of(variant)} runs with --{flag}={ours}, and not the study's {theirs}.")
    return {**shared, **own}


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
