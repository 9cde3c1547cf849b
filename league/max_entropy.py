"""The distribution of greatest entropy under linear inequalities.

The inequalities that define an equilibrium leave no interior, and a population's near-copies
make them ill-conditioned, so SciPy's general minimisers stop early or outside. This is the
barrier method (Boyd and Vandenberghe, "Convex Optimization", 11.3) on inequalities that are
relaxed by a hair. Every step stays inside them, so the result is always an equilibrium.
"""

import numpy as np
import scipy

_RELAXATION = 2e-10
_BARRIERS = 10.0 ** -np.arange(2, 13, 2)
_MAX_STEPS = 200


def most_even(gains: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The most even `x` with `x @ gains ≥ 0`, given `[N, M]` gains up to ±2 and one such `x`."""
    gains = gains + _RELAXATION
    x = inside + _RELAXATION / (4 * len(inside))
    slack = x @ gains
    # The inequalities hold for any multiple of x, so its sum may be left free until the end.
    for mu in _BARRIERS:
        for _ in range(_MAX_STEPS):
            if (step := _newton_step(gains, x, slack, mu)) is None:
                break
            x, slack = x * (1 + step[0]), slack * (1 + step[1])
    return x / x.sum()


def _newton_step(
    gains: np.ndarray, x: np.ndarray, slack: np.ndarray, mu: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Relative changes of x and the slack that lower Σ (x log x − x − μ log x) − μ Σ log slack."""
    log_x, curvature, to_slack = np.log(x), np.sqrt(x + mu), (x[:, None] * gains / slack).T
    # As least squares, because forming the Hessian would square its condition number.
    system = np.vstack([mu**0.5 * to_slack, np.diag(curvature)])
    target = np.append(np.full(len(slack), mu**0.5), (mu - x * log_x) / curvature)
    projected, triangle = scipy.linalg.qr_multiply(system, target)
    decrement = projected @ projected
    if decrement < 0.01 * mu:
        return None
    u = scipy.linalg.solve_triangular(triangle, projected)
    v = to_slack @ u
    size = 0.95 / max(-u.min(), -v.min(), 0.95)
    while size > 1e-9:
        du, dv = size * u, size * v
        rise = x @ (du * (log_x - 1) + scipy.special.xlog1py(1 + du, du))
        if rise - mu * (np.log1p(du).sum() + np.log1p(dv).sum()) < -0.1 * size * decrement:
            return du, dv
        size /= 2
    return None
