"""The settings of each `--method`, the flags that follow from them, and the scheme."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Self

import league
from experiments.errors import UserError
from experiments.flags.options import Options, built, flags_from, option
from games.options import declared
from games.outside import factories
from league.solvers import META_SOLVERS


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Solved:
    meta_solver: str = option(
        "nash",
        "The rule that turns the payoffs into a mixture of opponents.",
        choices=(*META_SOLVERS,),
        factory=True,
    )

    def solver(self) -> Any:
        if not factories.is_factory(self.meta_solver):
            return self.meta_solver
        what = "a function of a payoff matrix"
        return factories.make(self.meta_solver, Callable, what, UserError)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _SelfPlay:
    snapshot_steps: int = option(1, "The number of a learner's steps between snapshots.", low=1)

    def scheme(self) -> league.Scheme:
        return league.SelfPlay(snapshot_steps=self.snapshot_steps)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Fictitious(_Solved, _SelfPlay):
    def scheme(self) -> league.Scheme:
        regular = league.Plateau(period=self.snapshot_steps, timeout=self.snapshot_steps)
        return league.Hierarchy(meta_solver=self.solver(), plateau=regular, start="continue")


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Rectified:
    learners: int = option(
        3, "The number of learners that train at once on each side.", low=1, high=32
    )
    plateau_threshold: float = option(
        0.03, "The relative growth in performance below which a learner is frozen.", low=-1
    )
    plateau_steps: int = option(
        1, "The number of a learner's steps over which that growth is measured.", low=1
    )
    timeout_steps: int = option(
        0, "The number of steps after which a learner is frozen anyway; 0 means never.", low=0
    )

    def plateau(self) -> league.Plateau:
        return league.Plateau(
            threshold=self.plateau_threshold,
            period=self.plateau_steps,
            timeout=self.timeout_steps or math.inf,
        )

    def scheme(self) -> league.Scheme:
        return league.RectifiedPsro(learners=self.learners, plateau=self.plateau())


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Pipeline(_Solved, _Rectified):
    parallel_oracle: bool = option(False, "Whether both learners of a match learn from it.")
    soups: bool = option(False, "Whether a new learner starts from the mean of those below it.")
    warm_start: bool = option(False, "Whether a learner keeps its weights after it is frozen.")
    hierarchical_exploration: bool = option(False, "Whether each level has an entropy bonus.")
    lowest_entropy: float = option(0.15, "The weight of that bonus on the lowest level.", low=0)
    highest_entropy: float = option(0.25, "The weight of that bonus on the highest level.", low=0)

    def __post_init__(self) -> None:
        if self.warm_start and self.soups:
            raise UserError("--warm_start and --soups are two ways to start; add --nosoups.")

    def scheme(self) -> league.Scheme:
        entropy = (self.lowest_entropy, self.highest_entropy)
        return league.Hierarchy(
            learners=self.learners,
            meta_solver=self.solver(),
            plateau=self.plateau(),
            start="soup" if self.soups else "continue" if self.warm_start else "new",
            share_data=self.parallel_oracle,
            entropy=entropy if self.hierarchical_exploration else (0.0, 0.0),
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class _AlphaStar:
    snapshot_steps: int = option(5, "The number of steps that stands for the paper's 2e9.", low=1)
    timeout_steps: int = option(
        10, "The number of steps that stands for the paper's 4e9; 0 means never.", low=0
    )
    races: int = option(3, "The number of races, each with a main agent.", low=1, high=8)
    main_exploiters: int = option(1, "The number of main exploiters of each race.", low=0, high=8)
    league_exploiters: int = option(
        2, "The number of league exploiters of each race.", low=0, high=8
    )
    exploiters_from_main: bool = option(
        False, "Whether an exploiter is reset to its main agent, and not to the first parameters."
    )
    alphastar_rules: str = option(
        "paper", "The source to follow where the two differ.", choices=("paper", "pseudocode")
    )

    def scheme(self) -> league.Scheme:
        short, long = self.snapshot_steps, self.timeout_steps or math.inf
        if long < short:
            raise UserError(f"--timeout_steps={long} must be at least --snapshot_steps={short}.")
        spans = [(short, short), (0, long), (0, short)]
        changes: dict[str, Any] = {}
        if self.alphastar_rules == "pseudocode":
            spans = [(short, long)] * 3
            changes = {
                "curriculum_below": math.nextafter(0.1, 1),
                "curriculum_chance": 1.0,
                "league_exploiter_weighting": "capped_linear",
            }
        scheme = league.AlphaStar(
            races=self.races,
            main_exploiters=self.main_exploiters,
            league_exploiters=self.league_exploiters,
            exploiters_from_main=self.exploiters_from_main,
        )
        names = ("main_rule", "main_exploiter_rule", "league_exploiter_rule")
        rules: dict[str, Any] = {
            name: dataclasses.replace(getattr(scheme, name), min_steps=first, timeout=last)
            for name, (first, last) in zip(names, spans, strict=True)
        }
        return dataclasses.replace(scheme, **rules | changes)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Relay(_SelfPlay):
    opening_steps: int = option(4, "The number of a player's choices in an opening.", low=1)

    def scheme(self) -> league.Scheme:
        return league.Relay(**vars(self))


METHODS: dict[str, Any] = {
    "self_play": _SelfPlay(),
    "fsp": _Fictitious(snapshot_steps=3, meta_solver="uniform"),
    "pfsp": _Fictitious(snapshot_steps=3, meta_solver="pfsp_hard"),
    "psro": _Pipeline(learners=1),
    "psro_rn": _Rectified(),
    "pipeline_psro": _Pipeline(),
    "mho": _Pipeline(soups=True, hierarchical_exploration=True, timeout_steps=1),
    "alphastar": _AlphaStar(),
    "relay": _Relay(),
}
"""Each with its defaults for an oracle whose steps are exact updates."""

_Methods: Any = flags_from("method", {name: declared(each) for name, each in METHODS.items()})


@dataclasses.dataclass(frozen=True, kw_only=True)
class SchemeFlags(_Methods, Options):
    """How a league is run, whatever its oracle."""

    method: str = option(
        "mho", "The scheme that runs the league.", choices=(*METHODS,), factory=True, common=True
    )

    def method_defaults(self) -> dict[str, Any]:
        """An oracle whose steps are not exact updates has its own. A factory takes no flags."""
        return {**vars(METHODS[self.method])} if self.method in METHODS else {}

    def resolved(self) -> Self:
        """The same settings with the method's defaults filled in, if they agree."""
        self._refuse_idle("method", {})
        config = self._with_defaults(self.method_defaults())
        if self.method in METHODS:
            built(type(METHODS[self.method]), config)  # which checks them
        return config


def make_scheme(config: SchemeFlags) -> league.Scheme:
    """The scheme for resolved settings."""
    if config.method in METHODS:
        return built(type(METHODS[config.method]), config).scheme()
    return factories.make(config.method, league.Scheme, "a league.Scheme", UserError)
