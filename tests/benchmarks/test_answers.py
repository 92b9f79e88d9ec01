"""The check that every engine's answer goes through."""

import numpy as np
import pytest

from benchmarks.answers import WrongAnswerError, check, require_response


def answer(*values: float) -> dict[str, np.ndarray]:
    return {"y": np.array(values, np.float32)}


def test_error_is_measured_against_the_largest_magnitude() -> None:
    assert check(answer(-100, 0.005), answer(-100, 0)) == pytest.approx(5e-5)


@pytest.mark.parametrize(
    ("found", "message"),
    [
        (answer(-100, 0.02), "off by 2.0e-04"),
        (answer(-100, np.nan), "off by nan"),
        (answer(np.inf, 0), "off by inf"),
        ({"y": np.array([[-100, 0]], np.float32)}, r"float32\[1, 2\], expected float32\[2\]"),
        ({"y": np.array([-100, 0], np.float64)}, "float64"),
        ({"z": np.array([-100, 0], np.float32)}, "the outputs are"),
    ],
)
def test_wrong_answers_are_refused(found: dict[str, np.ndarray], message: str) -> None:
    with pytest.raises(WrongAnswerError, match=message):
        check(found, answer(-100, 0))


def test_a_model_must_respond_to_its_input() -> None:
    require_response(answer(1, 2), answer(2, 1))
    with pytest.raises(ValueError, match="moves y by only"):
        require_response(answer(1, 2), answer(1, 2.001))
    with pytest.raises(ValueError, match="all zeros"):
        require_response(answer(0, 0), answer(1, 2))
