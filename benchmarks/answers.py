"""Whether an engine's answer is the reference's."""

from collections.abc import Mapping

import numpy as np

TOLERANCE = 1e-4


class WrongAnswerError(Exception):
    """An answer differs from the reference."""


def relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, as a fraction of the largest expected magnitude."""
    return float(np.abs(found.astype(np.float64) - expected).max() / np.abs(expected).max())


def check(found: Mapping[str, np.ndarray], expected: Mapping[str, np.ndarray]) -> float:
    """Return the worst relative error over all outputs, or raise `WrongAnswerError`."""
    if set(found) != set(expected):
        raise WrongAnswerError(f"the outputs are {sorted(found)}, expected {sorted(expected)}")
    worst = 0.0
    for name, reference in expected.items():
        value = found[name]
        if (value.dtype, value.shape) != (reference.dtype, reference.shape):
            raise WrongAnswerError(
                f"{name} is {value.dtype}{list(value.shape)}, expected {reference.dtype}{list(reference.shape)}"
            )
        error = relative_error(value, reference)
        if not error <= TOLERANCE:  # written so that NaN fails
            raise WrongAnswerError(f"{name} is off by {error:.1e} of its largest magnitude; {TOLERANCE:.0e} is allowed")
        worst = max(worst, error)
    return worst


def require_response(answer: Mapping[str, np.ndarray], other: Mapping[str, np.ndarray]) -> None:
    """Refuse a model whose answers to two inputs are so alike that `check` could pass an engine that ignores them."""
    for name, value in answer.items():
        if not (np.isfinite(value).all() and value.any()):
            raise ValueError(f"{name} is all zeros or not finite")
        change = relative_error(other[name], value)
        if not change >= 500 * TOLERANCE:
            raise ValueError(f"another input moves {name} by only {change:.1e} of its largest magnitude")
