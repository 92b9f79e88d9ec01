"""Whether an engine's answer is the reference's."""

from collections.abc import Mapping

import numpy as np

TOLERANCE = 1e-4


class WrongAnswerError(Exception):
    """An answer differs from the reference."""


def reference_name(step: int) -> str:
    """The file, in a workload's folder, with the answer to call number `step`, counted from 0."""
    return f"reference.{step}.npz" if step else "reference.npz"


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


def check_progress(last: Mapping[str, np.ndarray], expected: Mapping[str, np.ndarray]) -> None:
    """Raise `WrongAnswerError` unless training went on: the last loss is positive, and below the earlier `expected`."""
    for name, earlier in expected.items():
        if not np.finfo(np.float32).tiny < last[name] < earlier * (1 - 10 * TOLERANCE):
            raise WrongAnswerError(
                f"{name} went from {earlier:.4g} to {last[name]:.4g}; it must fall and stay positive"
            )


def require_response(answer: Mapping[str, np.ndarray], other: Mapping[str, np.ndarray], margin: float = 500) -> None:
    """Refuse a model whose answers to two inputs are so alike that `check` could pass an engine that ignores them."""
    for name, value in answer.items():
        if not (np.isfinite(value).all() and value.any()):
            raise ValueError(f"{name} is all zeros or not finite")
        change = relative_error(other[name], value)
        if not change >= margin * TOLERANCE:
            raise ValueError(f"another input moves {name} by only {change:.1e} of its largest magnitude")
