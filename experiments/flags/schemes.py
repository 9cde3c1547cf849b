"""The flags of population training, and the scheme that they describe."""

import dataclasses
import math
from typing import Any, Self

import league
from experiments.errors import UserError
from experiments.flags.options import Options, option
from league.solvers import META_SOLVERS

_PIPELINE = {
    "learners": 3,
    "meta_solver": "nash",
    "plateau_threshold": 0.03,
    "plateau_steps": 1,
    "timeout_steps": 0,
    "parallel_oracle": False,
    "soups": False,
    "hierarchical_exploration": False,
    "lowest_entropy": 0.15,
    "highest_entropy": 0.25,
}
# A method takes the flags that it has defaults for, and refuses the others.
METHODS: dict[str, dict[str, Any]] = {
    "self_play": {"snapshot_steps": 1},
    "fsp": {"snapshot_steps": 3, "meta_solver": "uniform"},
    "pfsp": {"snapshot_steps": 3, "meta_solver": "pfsp_hard"},
    "psro": _PIPELINE | {"learners": 1},
    "psro_rn": {"learners": 3, "plateau_threshold": 0.03, "plateau_steps": 1, "timeout_steps": 0},
    "pipeline_psro": _PIPELINE,
    "mho": _PIPELINE | {"soups": True, "hierarchical_exploration": True, "timeout_steps": 1},
    "alphastar": {
        "snapshot_steps": 5,
        "timeout_steps": 10,
        "races": 3,
        "main_exploiters": 1,
        "league_exploiters": 2,
        "alphastar_rules": "paper",
    },
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Population(Options):
    """How a league is run, whatever its oracle. Unset flags take the method's defaults."""

    TOPIC = "The scheme"

    method: str = option(
        "mho",
        "The scheme. It sets the defaults of the flags that show none.",
        choices=tuple(METHODS),
    )
    meta_solver: str | None = option(None, "Picks opponents.", choices=tuple(META_SOLVERS))
    learners: int | None = option(None, "That train at once, on each side.", low=1, high=32)

    plateau_threshold: float | None = option(None, "Freezes a learner that gains less.", low=-1)
    plateau_steps: int | None = option(None, "Between measurements of that gain.", low=1)
    snapshot_steps: int | None = option(None, "Between snapshots of a main agent.", low=1)
    timeout_steps: int | None = option(None, "Freezes a learner regardless; 0 is never.", low=0)

    parallel_oracle: bool | None = option(None, "MHO: both learners of a match keep their data.")
    soups: bool | None = option(None, "MHO: a new learner starts from the mean of those below.")
    hierarchical_exploration: bool | None = option(None, "MHO: an entropy bonus by level.")
    lowest_entropy: float | None = option(None, "Its weight on the lowest level.", low=0)
    highest_entropy: float | None = option(None, "Its weight on the highest level.", low=0)

    races: int | None = option(None, "alphastar: each has one main agent.", low=1, high=8)
    main_exploiters: int | None = option(None, "alphastar: per race.", low=0, high=8)
    league_exploiters: int | None = option(None, "alphastar: per race.", low=0, high=8)
    alphastar_rules: str | None = option(
        None, "Which to follow where they differ.", choices=("paper", "pseudocode")
    )

    def method_defaults(self) -> dict[str, Any]:
        """An oracle whose steps are not exact updates has its own."""
        return METHODS[self.method]

    def resolved(self) -> Self:
        """The same settings with the method's defaults filled in, if they agree."""
        defaults = self.method_defaults()
        for field in dataclasses.fields(Population)[1:]:
            if field.name not in defaults and getattr(self, field.name) is not None:
                users = [method for method in METHODS if field.name in METHODS[method]]
                raise UserError(
                    f"--{field.name} has no effect on --method={self.method}; it is for "
                    f"{', '.join(users)}."
                )
        unset = {name: defaults[name] for name in defaults if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)


def variant_flag(name: str) -> str:
    """A study names a variant by its method, or by its flagfile."""
    return f"--method={name}" if name in METHODS else f"--flagfile={name}"


def make_scheme(config: Population) -> league.Scheme:
    """The scheme for resolved settings."""
    flags: Any = config  # those that its method takes are no longer None
    match config.method:
        case "self_play":
            return league.SelfPlay(snapshot_steps=flags.snapshot_steps)
        case "fsp" | "pfsp":
            regular = league.Plateau(period=flags.snapshot_steps, timeout=flags.snapshot_steps)
            return league.Hierarchy(
                meta_solver=flags.meta_solver, plateau=regular, start="continue"
            )
        case "psro_rn":
            return league.RectifiedPsro(learners=flags.learners, plateau=_plateau(flags))
        case "alphastar":
            return _alphastar(flags)
        case _:
            entropy = (flags.lowest_entropy, flags.highest_entropy)
            return league.Hierarchy(
                learners=flags.learners,
                meta_solver=flags.meta_solver,
                plateau=_plateau(flags),
                start="soup" if flags.soups else "new",
                share_data=flags.parallel_oracle,
                entropy=entropy if flags.hierarchical_exploration else (0.0, 0.0),
            )


def _plateau(flags: Any) -> league.Plateau:
    return league.Plateau(
        threshold=flags.plateau_threshold,
        period=flags.plateau_steps,
        timeout=flags.timeout_steps or math.inf,
    )


def _alphastar(flags: Any) -> league.AlphaStar:
    """`snapshot_steps` stands for the paper's 2e9 steps, and `timeout_steps` for its 4e9."""
    short, long = flags.snapshot_steps, flags.timeout_steps or math.inf
    if long < short:
        raise UserError(f"--timeout_steps={long} must be at least --snapshot_steps={short}.")
    spans = [(short, short), (0, long), (0, short)]
    changes: dict[str, Any] = {}
    if flags.alphastar_rules == "pseudocode":
        spans = [(short, long)] * 3
        changes = {
            "curriculum_below": math.nextafter(0.1, 1),
            "curriculum_chance": 1.0,
            "league_exploiter_weighting": "capped_linear",
        }
    scheme = league.AlphaStar(
        races=flags.races,
        main_exploiters=flags.main_exploiters,
        league_exploiters=flags.league_exploiters,
    )
    names = ("main_rule", "main_exploiter_rule", "league_exploiter_rule")
    rules: dict[str, Any] = {
        name: dataclasses.replace(getattr(scheme, name), min_steps=first, timeout=last)
        for name, (first, last) in zip(names, spans, strict=True)
    }
    return dataclasses.replace(scheme, **rules | changes)
