"""Print the polynomial coefficients that `graphweld.backends.llvm.vector_math` uses, lowest power first."""

import math
from collections.abc import Callable

import numpy as np


def fit(function: Callable[[float], float], low: float, high: float, degree: int) -> tuple[list[float], float]:
    """Near-minimax coefficients by Lawson's reweighted least squares, and their largest relative error."""
    points = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(2000) + 0.5) / 2000)
    basis = np.vander(points, degree + 1, increasing=True) / np.array([function(x) for x in points])[:, None]
    weights = np.ones_like(points)
    for _ in range(200):
        coefficients = np.linalg.lstsq(basis * np.sqrt(weights)[:, None], np.sqrt(weights))[0]
        errors = np.abs(basis @ coefficients - 1)
        weights *= errors / (weights @ errors)
    return [float(f"{c:.9g}") for c in coefficients], float(errors.max())


def scaled_erfc(t: float) -> float:
    """erfc(a) * exp(a * a) * (a + 2), where t is a / (a + 2) - 0.5."""
    a = 2 * (t + 0.5) / (0.5 - t)
    return math.erfc(a) * math.exp(a * a) * (a + 2)


FITS = {
    "_EXP": (lambda r: (math.expm1(r) - r) / r**2, -0.3467, 0.3467, 5),
    "_ERF_NEAR_ZERO": (lambda s: math.erf(math.sqrt(s)) / math.sqrt(s), 0, 1, 6),
    "_LOG_ERFC": (lambda a: math.log(math.erfc(a + 1)), 0, 3, 8),
    "_SCALED_ERFC": (scaled_erfc, -0.5, 10 / 12 - 0.5, 9),
}

if __name__ == "__main__":
    for name, arguments in FITS.items():
        coefficients, error = fit(*arguments)
        print(f"{name} = {tuple(coefficients)}  # relative error {error:.1e}")
