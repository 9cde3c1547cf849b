"""Generated zero-sum matrix games. All are antisymmetric, with payoffs from −1 to 1.

The families are those of Czarnecki et al., "Real World Games Look Like Spinning Tops".
"""

import functools
import itertools

import numpy as np

__all__ = ["blotto", "disc", "elo", "random", "random_skill", "spinning_top"]


def blotto(coins: int = 10, fields: int = 4) -> np.ndarray:
    """Each side splits its coins over the fields. The payoff is fields won less fields lost."""
    dividers = itertools.combinations(range(coins + fields - 1), fields - 1)
    splits = np.array([np.diff([-1, *places, coins + fields - 1]) - 1 for places in dividers])
    return _scaled(functools.reduce(np.add, (np.sign(_gaps(field)) for field in splits.T)))


def disc(size: int = 100, seed: int = 0) -> np.ndarray:
    """Points in a disc, each beating the half that lies anticlockwise of it: purely cyclic."""
    radius, turn = np.random.default_rng(seed).random((2, size))
    x, y = radius**0.5 * [np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)]
    return np.outer(x, y) - np.outer(y, x)


def elo(size: int = 100, noise: float = 0.5, seed: int = 0) -> np.ndarray:
    """The log-odds of a win are the gap between two normal skills, plus noise for the pair."""
    rng = np.random.default_rng(seed)
    return np.tanh((_gaps(rng.normal(size=size)) + noise * _noise(rng, size)) / 2)


def random_skill(size: int = 100, noise: float = 0.5, seed: int = 0) -> np.ndarray:
    """The random game of skill: the payoff itself is the gap in skill plus noise."""
    rng = np.random.default_rng(seed)
    return _scaled(_gaps(rng.normal(size=size)) + noise * _noise(rng, size))


def spinning_top(size: int = 888, seed: int = 0) -> np.ndarray:
    """A synthetic stand-in for AlphaStar888. It holds no data from StarCraft or AlphaStar.

    Most strategies are of middling skill and take part in long cycles. Cycles fade towards the
    weakest and the strongest.
    """
    rng = np.random.default_rng(seed)
    skill = rng.beta(2, 2, size)
    width = 2 * np.sqrt(skill * (1 - skill))
    return np.tanh(3 * _gaps(skill) + np.outer(width, width) * _noise(rng, size))


def random(size: int = 888, seed: int = 0) -> np.ndarray:
    """Independent uniform payoffs. The equilibrium uses about half of the strategies."""
    upper = np.triu(np.random.default_rng(seed).uniform(-1, 1, (size, size)), 1)
    return upper - upper.T


def _gaps(skill: np.ndarray) -> np.ndarray:
    return skill[:, None] - skill


def _noise(rng: np.random.Generator, size: int) -> np.ndarray:
    """Antisymmetric, with a deviation of 1."""
    upper = np.triu(rng.normal(size=(size, size)), 1)
    return upper - upper.T


def _scaled(payoff: np.ndarray) -> np.ndarray:
    return payoff / (np.abs(payoff).max() or 1)
