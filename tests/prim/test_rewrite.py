"""The rewriter with all the rules together."""

import numpy as np
import pytest

from graphweld.core import dtypes
from graphweld.core.dim import Symbol, evaluate
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.guards import Assumptions
from graphweld.prim import Builder
from graphweld.prim import primitives as p
from graphweld.prim.hoist import prepared_values
from graphweld.prim.interpreter import interpret
from graphweld.prim.parser import parse_program
from graphweld.prim.printer import format_program
from graphweld.prim.simplify import simplify
from graphweld.prim.verifier import verify
from tests.core.trees import seeded

N = Symbol("n")


def test_checks_keep_their_order_and_origin_although_no_result_needs_them():
    program = simplify(
        parse_program("""
            func(%x: i32[2], %first: bool[2], %second: bool[2]):
              check %first, %x message="first at {}" from "a"
              check %second, %x message="second at {}" from "b"
              return %x
        """)
    )
    assert [check.origin for check in program.checks] == ["a", "b"]
    with pytest.raises(InvalidArgumentError, match="first at 8"):
        interpret(program, [np.int32([7, 8]), np.array([True, False]), np.array([False, False])])


def test_a_product_that_is_shared_through_a_transpose_is_computed_once():
    program = parse_program("""
        func(%x: f32[4,3], %w: weight f32[3,2], %scale: weight f32[2,1]):
          %0 = dot %x, %w
          %1 = transpose %0 perm=[1,0]
          %2 = broadcast %scale shape=[2,4]
          %3 = mul %1, %2
          return %3, %1
    """)
    assert [node.op for node in simplify(program).nodes()].count(p.dot) == 1


def test_a_chain_of_fifty_thousand_nodes_needs_no_recursion():
    b = Builder()
    step = b.param(dtypes.int32, [2, 3])
    x = step
    for _ in range(50_000):
        x = b.emit(p.add, x, step)
    program = simplify(parse_program(format_program(b.program([x]))))
    assert prepared_values(program) == []
    argument = np.arange(6, dtype=np.int32).reshape(2, 3)
    np.testing.assert_array_equal(interpret(program, [argument])[0], argument * 50_001)


def grow(b, rng, x, earlier):
    """One more step of a random network, chosen among those that the rules look for."""

    def operand(shape):
        shape = [rng.choice([1, size]) if isinstance(size, int) else 1 for size in shape]
        kind = rng.choice(["weight", "weight", "fed", "number"])
        return rng.choice([0, 1, 2]) if kind == "number" else b.param(x.dtype, shape, weight=kind == "weight")

    def weights(*window):
        return b.param(x.dtype, [*window, b.static(x.shape[-1]), rng.choice([1, 3, 3, 70, 0])], weight=True)

    combine = rng.choice([b.add, b.sub, b.mul, b.mul, b.max])
    twin = rng.choice([y for y in earlier if y.shape == x.shape])
    padding = [(0, rng.choice([0, 0, 0, 1])), (rng.randint(0, 2), 1), (0, 0)]
    steps = [
        lambda: b.transpose(x, rng.sample(range(3), 3)),
        lambda: b.reshape(x, rng.sample(x.shape, 3)),
        lambda: b.broadcast_to(x, [rng.choice([1, 2, N.dim]) if size == 1 else size for size in x.shape]),
        lambda: combine(x, operand(x.shape)),
        lambda: combine(x, operand(x.shape[-1:])),
        lambda: combine(operand(x.shape[-1:]), x),
        lambda: combine(x, twin),
        lambda: b.select(x < operand(x.shape), x, twin),
        lambda: b.reduce(p.add, x, [rng.randrange(3)], keep_dims=True),
        lambda: b.dot(x, weights()),
        lambda: b.conv(b.pad(x, padding, rng.choice([0, 0, 1])), weights(2), [rng.randint(1, 2)], [(1, 0)], [1]),
    ]
    return rng.choices(steps, [3, 1, 1, 2, 4, 2, 1, 1, 1, 2, 2])[0]()


@seeded(200)
def test_simplifying_keeps_the_answers_of_random_programs(rng):
    sizes = {N: rng.randint(1, 4)}
    b = Builder(Assumptions(sizes))
    values = [b.param(dtypes.float64, rng.choices([1, 2, 3, 9, N.dim], k=3))]
    while len(values) < 10 and evaluate(values[-1].size, sizes) < 5000:
        values.append(grow(b, rng, rng.choice(values[-1:] * 20 + values), values))
    program = b.program([values[-1], rng.choice(values)])
    simplified = simplify(program)
    for checked in (program, simplified):
        verify(checked)
        text = format_program(checked)
        assert format_program(parse_program(text)) == text
    # Small whole numbers keep the arithmetic exact, in whatever order it is done.
    numbers = np.random.default_rng(rng.randrange(2**32))
    arguments = [numbers.integers(-2, 3, [evaluate(d, sizes) for d in x.shape]).astype(float) for x in program.params]
    for found, expected in zip(interpret(simplified, arguments, sizes), interpret(program, arguments, sizes)):
        np.testing.assert_allclose(found, expected, rtol=1e-12, strict=True, err_msg=format_program(program))
