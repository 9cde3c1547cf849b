"""The flags of population training, and the scheme that they describe."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Self

import league
from experiments.errors import UserError
from experiments.flags.options import Options, option
from games.outside import factories
from league.solvers import META_SOLVERS

_PIPELINE = {
    "learners": 3,
    "meta_solver": "nash",
    "plateau_threshold": 0.03,
    "plateau_steps": 1,
    "timeout_steps": 0,
    "parallel_oracle": False,
    "soups": False,
    "warm_start": False,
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
class SchemeFlags(Options):
    """How a league is run, whatever its oracle."""

    TOPIC = "The scheme, whose --method sets the defaults that are not shown"

    method: str = option("mho", "This scheme runs the league.", choices=(*METHODS,), factory=True)
    meta_solver: str | None = option(
        None,
        "This turns the payoffs into a mixture of opponents.",
        choices=(*META_SOLVERS,),
        factory=True,
    )
    learners: int | None = option(
        None, "So many learners train at once on each side.", low=1, high=32
    )
    plateau_threshold: float | None = option(
        None, "A learner is frozen when its performance grows by less than this share.", low=-1
    )
    plateau_steps: int | None = option(
        None, "That growth is measured over so many of its steps.", low=1
    )
    snapshot_steps: int | None = option(
        None, "A main agent is copied after so many of its steps.", low=1
    )
    timeout_steps: int | None = option(
        None, "A learner is frozen after so many steps; 0 is never.", low=0
    )
    parallel_oracle: bool | None = option(None, "In MHO, both learners of a match learn from it.")
    soups: bool | None = option(None, "In MHO, a new learner starts from the mean of those below.")
    warm_start: bool | None = option(None, "In PSRO, a frozen learner goes on with its weights.")
    hierarchical_exploration: bool | None = option(None, "In MHO, each level has an entropy bonus.")
    lowest_entropy: float | None = option(
        None, "That bonus has this weight on the lowest level.", low=0
    )
    highest_entropy: float | None = option(None, "It has this weight on the highest level.", low=0)
    races: int | None = option(
        None, "alphastar has so many races, each with a main agent.", low=1, high=8
    )
    main_exploiters: int | None = option(
        None, "Each race has so many main exploiters.", low=0, high=8
    )
    league_exploiters: int | None = option(
        None, "Each race has so many league exploiters.", low=0, high=8
    )
    alphastar_rules: str | None = option(
        None, "alphastar follows this source where the two differ.", choices=("paper", "pseudocode")
    )

    def method_defaults(self) -> dict[str, Any]:
        """An oracle whose steps are not exact updates has its own. A factory takes no flags."""
        return METHODS.get(self.method, {})

    def resolved(self) -> Self:
        """The same settings with the method's defaults filled in, if they agree."""
        defaults = self.method_defaults()
        for field in dataclasses.fields(SchemeFlags)[1:]:
            if field.name not in defaults and getattr(self, field.name) is not None:
                users = [method for method in METHODS if field.name in METHODS[method]]
                raise UserError(
                    f"--{field.name} has no effect on --method={self.method}; it is for "
                    f"{', '.join(users)}."
                )
        config = self._with_defaults(defaults)
        if config.warm_start and config.soups:
            raise UserError("--warm_start and --soups are two ways to start; add --nosoups.")
        return config


def make_scheme(config: SchemeFlags) -> league.Scheme:
    """The scheme for resolved settings."""
    flags: Any = config  # those that its method takes are no longer None
    if factories.is_factory(solver := flags.meta_solver or ""):
        solver = factories.make(solver, Callable, "a function of a payoff matrix", UserError)
    match config.method:
        case "self_play":
            return league.SelfPlay(snapshot_steps=flags.snapshot_steps)
        case "fsp" | "pfsp":
            regular = league.Plateau(period=flags.snapshot_steps, timeout=flags.snapshot_steps)
            return league.Hierarchy(meta_solver=solver, plateau=regular, start="continue")
        case "psro_rn":
            return league.RectifiedPsro(learners=flags.learners, plateau=_plateau(flags))
        case "alphastar":
            return _alphastar(flags)
        case "psro" | "pipeline_psro" | "mho":
            entropy = (flags.lowest_entropy, flags.highest_entropy)
            return league.Hierarchy(
                learners=flags.learners,
                meta_solver=solver,
                plateau=_plateau(flags),
                start="soup" if flags.soups else "continue" if flags.warm_start else "new",
                share_data=flags.parallel_oracle,
                entropy=entropy if flags.hierarchical_exploration else (0.0, 0.0),
            )
    return factories.make(config.method, league.Scheme, "a league.Scheme", UserError)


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
