"""The flag --sweep, and the settings that it stands for."""

import dataclasses
import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

from experiments.errors import UserError
from experiments.flags import parsing
from experiments.flags.options import Options, option

MAX_SETTINGS = 256
_NOT_SWEPT = ("seed", "seeds", "workdir", "sweep", "workers", "flagfile")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SweepFlags(Options):
    TOPIC = "Sweeps"

    sweep: tuple[str, ...] = option(
        (),
        "The values whose combinations run, as in width=32,64,lstm=0,32. It may be repeated.",
        repeats=True,
    )
    workers: int = option(
        0,
        "The number of runs that train at once; 0 is one for each core.",
        low=0,
        high=256,
        local=True,
    )


def grid(config_type: type, sweep: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The flags of each combination, under a label. Without a sweep there is one, with neither."""
    axes: dict[str, list[str]] = {}
    values: list[str] | None = None
    for item in sweep:
        if named := re.fullmatch(r"-*(\w+)=(.*)", item, re.DOTALL):
            values = axes[named[1]] = [named[2]]
        elif values is None:
            raise UserError(
                f"--sweep starts with a flag, as in width=32,64, and not with {item!r}."
            )
        else:
            values.append(item)
    for flag, values in axes.items():
        if flag in _NOT_SWEPT:
            raise UserError(f"--{flag} cannot be swept. For several seeds, set --seeds.")
        read = [parsing.given(config_type, [f"--{flag}={value}"]) for value in values]
        if any(each in read[:index] for index, each in enumerate(read)):
            raise UserError(f"--sweep has a value of {flag} twice.")
    if (count := math.prod(map(len, axes.values()))) > MAX_SETTINGS:
        raise UserError(f"--sweep has {count:,} combinations, and the limit is {MAX_SETTINGS}.")
    settings = ([f"{flag}={value}" for value in values] for flag, values in axes.items())
    return {
        " ".join(chosen): parsing.given(config_type, [f"--{each}" for each in chosen])
        for chosen in itertools.product(*settings)
    }
