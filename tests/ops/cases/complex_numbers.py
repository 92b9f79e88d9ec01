import numpy as np

from tests.ops.cases import ULP, case, floats, specials
from tests.reference import tf


def complexes(*shape, dtype=np.complex64):
    return (floats(*shape, dtype=np.float64) + 1j * floats(*shape, dtype=np.float64, seed=1)).astype(dtype)


# Every pair of special values, as a real and an imaginary part.
CORNERS = np.stack(np.meshgrid(specials(), specials()), -1).view(np.complex64).reshape(-1)

CASES = [
    *(
        each
        for op in ("Real", "Imag", "Angle", "ComplexAbs")
        for each in (
            case(op, complexes(3, 9), tolerance=ULP),
            case(op, complexes(5, dtype=np.complex128), Tout=tf.float64, tolerance=ULP),
            case(op, np.complex64([0, -1, 1j, 3e30 + 4e30j]), tolerance=ULP),
        )
    ),
    *(case(op, CORNERS, tolerance=ULP) for op in ("Real", "Imag", "Angle")),
    case("Conj", complexes(3, 9)),
    case("Complex", floats(3, 1), floats(4)),
    case("Complex", floats(3, dtype=np.float64), np.float64([0, np.inf, -np.inf]), Tout=tf.complex128),
    case("Complex", floats(3), floats(4), raises="do not broadcast"),
]
