"""A program that was lowered for one image size is right for every other size that its guards admit."""

import numpy as np
import pytest

from graphweld import ops
from graphweld.core.dim import Symbol
from graphweld.core.guards import Assumptions
from graphweld.prim import Builder
from graphweld.prim.interpreter import interpret
from tests.ops import harness
from tests.ops.cases import EXACT, SUM, case, floats
from tests.ops.cases.convolution import PADDINGS, conv, spatial
from tests.ops.cases.pooling import pool
from tests.ops.cases.transposed_convolution import transposed

FIRST, OTHERS = 12, (5, 6, 7, 13)
WINDOWS = [(taps, stride, padding) for taps, stride in ((3, 1), (3, 2), (2, 3), (4, 5)) for padding in PADDINGS]


def lower_for_any_height(problem):
    """The program, its guards, and where each symbol's value is found among a problem's inputs."""
    hints, readers, inputs = {}, {}, []
    assumptions = Assumptions(hints)
    b = Builder(assumptions)

    def with_symbol(position, index, sizes_of):
        symbol, sizes = Symbol(f"s{position}"), list(sizes_of(problem.arrays[position]))
        readers[symbol] = lambda other: sizes_of(other.arrays[position])[index]
        hints[symbol], sizes[index] = sizes[index], symbol.dim
        return sizes

    sized = problem.definition.size_inputs(problem.node)
    image = 2 if "Backprop" in problem.node.op else 0
    for position, (array, dtype) in enumerate(zip(problem.arrays, problem.node.input_dtypes())):
        if position in sized:
            height = 1 if array.size == 4 else 0
            inputs.append(b.const(np.array(with_symbol(position, height, np.ndarray.tolist), object), dtype))
        elif position == image:
            inputs.append(b.param(dtype, with_symbol(position, 1, np.shape)))
        else:
            inputs.append(b.const(array))
    return b.program(ops.lower(b, problem.definition, problem.node, inputs)), assumptions.guards, readers, image


def check_all_heights(make):
    program, guards, readers, image = lower_for_any_height(harness.pose(make(FIRST)))
    for height in OTHERS:
        subject = make(height)
        problem = harness.pose(subject)
        sizes = {symbol: read(problem) for symbol, read in readers.items()}
        assert all(guard.holds(sizes) for guard in guards), "an ordinary size needs another program"
        (result,) = interpret(program, [problem.arrays[image]], sizes)
        harness.assert_agrees(result, problem.expected[0], subject.tolerance)


@pytest.mark.parametrize(("taps", "stride", "padding"), WINDOWS)
def test_convolution(taps, stride, padding):
    check_all_heights(lambda height: conv((1, height, 3, 2), (taps, 2, 2, 3), spatial(stride, 1), padding))


@pytest.mark.parametrize(("taps", "stride", "padding"), WINDOWS)
def test_transposed_convolution(taps, stride, padding):
    check_all_heights(lambda height: transposed((1, height, 3, 2), (taps, 2, 2, 3), (stride, 1), padding))


@pytest.mark.parametrize("op", ["MaxPool", "AvgPool"])
@pytest.mark.parametrize(("taps", "stride", "padding"), WINDOWS)
def test_pool(op, taps, stride, padding):
    check_all_heights(lambda height: pool(op, floats(1, height, 3, 2), (taps, 2), (stride, 1), padding))


@pytest.mark.parametrize(("op", "tolerance"), [("ResizeBilinear", SUM), ("ResizeNearestNeighbor", EXACT)])
@pytest.mark.parametrize("mode", [{}, {"align_corners": True}, {"half_pixel_centers": True}], ids=str)
def test_resize(op, tolerance, mode):
    check_all_heights(lambda height: case(op, floats(1, height, 3, 2), [30 - height, 6], tolerance=tolerance, **mode))
