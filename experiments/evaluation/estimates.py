"""Means and rates with their intervals.

Seeds are summed up as Agarwal et al. advise in "Deep RL at the Edge of the Statistical Precipice".
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy

_RESAMPLES = 10_000
FEWEST_SEEDS = 5
"""Of fewer, no interval is computed."""


def iqm(values: Any, axis: int = 0) -> Any:
    """The interquartile mean: that of what is left without the best and the worst quarter."""
    return scipy.stats.trim_mean(values, 0.25, axis=axis)


def estimate(values: Sequence[float]) -> dict[str, float]:
    """The `iqm`, and its 95% percentile bootstrap interval from `low` to `high`.

    The percentiles are expanded as in Hesterberg, "What Teachers Should Know About the Bootstrap",
    since the plain ones cover far less than 95% with few seeds. Of fewer than five values, `low`
    and `high` are their range.
    """
    if len(values) < FEWEST_SEEDS:
        return {"iqm": float(iqm(values)), "low": float(min(values)), "high": float(max(values))}
    drawn = np.random.default_rng(0).choice(np.sort(values), (len(values), _RESAMPLES))
    reach = scipy.stats.t.ppf(0.975, len(values) - 1) * (1 - 1 / len(values)) ** -0.5
    low, high = np.quantile(iqm(drawn), scipy.stats.norm.cdf([-reach, reach]))
    return {"iqm": float(iqm(values)), "low": float(low), "high": float(high)}


def pooled(figures: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """The `iqm` of each figure."""
    return dict(zip(figures, iqm([*figures.values()], axis=1).tolist(), strict=True))


def estimates(figures: Mapping[str, Sequence[float]]) -> dict[str, dict[str, float]]:
    return {name: estimate(values) for name, values in figures.items()}


def by_figure(seeds: Sequence[Mapping[str, Any]]) -> dict[str, list[float]]:
    """The seeds' values of each number that all of them have."""
    values = {name: [seed.get(name) for seed in seeds] for name in seeds[0]}
    return {
        name: each  # type: ignore[misc]
        for name, each in values.items()
        if all(isinstance(value, int | float) for value in each)
    }


def wilson(rate: np.ndarray | float, games: float) -> np.ndarray:
    """`[..., 2]`: Wilson's 95% interval. Where there are draws, it is wider than it need be."""
    k = scipy.stats.norm.ppf(0.975) ** 2 / games
    centre, margin = rate + k / 2, np.sqrt(k * rate * (1 - rate) + k**2 / 4)
    return (np.stack([centre - margin, centre + margin], axis=-1) / (1 + k)).clip(0, 1)


def spread(returns: np.ndarray, count: float) -> dict[str, Any]:
    """The standard deviation, and Student's 95% interval of the mean. One game has neither.

    The returns are worth `count` independent ones.
    """
    if count < 2:
        return {"std_return": None, "interval": None}
    deviation = float(returns.std(ddof=1))
    margin = scipy.stats.t.ppf(0.975, count - 1) * deviation / count**0.5
    interval = [float(returns.mean() - margin), float(returns.mean() + margin)]
    return {"std_return": deviation, "interval": interval}


def independent(values: np.ndarray, groups: np.ndarray) -> float:
    """How many independent values these are worth, if those of one group may be alike.

    It is their number over Kish's design effect, and lies between that number and the groups'.
    """
    deviations, sizes = values - values.mean(), np.bincount(groups)
    if len(sizes) in (1, len(values)) or not deviations.any():
        return float(len(sizes))
    between = np.square(np.bincount(groups, deviations)).sum() * len(sizes) / (len(sizes) - 1)
    effect = max(between / (deviations @ deviations), 1.0)
    return max(len(values) / effect, float(len(sizes)))
