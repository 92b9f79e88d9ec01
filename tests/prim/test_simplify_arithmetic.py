"""The rules about arithmetic."""

import numpy as np
import pytest

from graphweld.core import dtypes
from graphweld.prim import Builder, simplify
from graphweld.prim import primitives as p
from graphweld.prim.interpreter import interpret
from tests.prim.goldens import check_pass, check_unchanged

ROUNDING = 1e-6


def test_unit_factors_and_divisors_go():
    check_pass(
        simplify.remove_unit_factor,
        before="""
            func[n](%x: f32[n]):
              %0 = const f32[1] [1.0]
              %1 = broadcast %0 shape=[n]
              %2 = mul %1, %x
              %3 = mul %2, %1
              %4 = div %3, %1
              return %4
        """,
        after="""
            func[n](%x: f32[n]):
              return %x
        """,
    )


def test_a_reciprocal_and_a_factor_that_is_partly_one_stay():
    check_unchanged(
        simplify.remove_unit_factor,
        """
            func(%x: f32[2]):
              %0 = const f32[2] [1.0,1.0]
              %1 = div %0, %x
              %2 = const f32[2] [1.0,2.0]
              %3 = mul %x, %2
              return %1, %3
        """,
    )


def test_small_whole_powers_become_products():
    check_pass(
        simplify.expand_small_power,
        before="""
            func(%x: f32[]):
              %0 = const f32[] [1.0]
              %1 = pow %x, %0
              %2 = const f32[] [2.0]
              %3 = pow %x, %2
              %4 = const f32[] [3.0]
              %5 = pow %x, %4
              %6 = const f32[] [-1.0]
              %7 = pow %x, %6
              return %1, %3, %5, %7
        """,
        after="""
            func(%x: f32[]):
              %0 = mul %x, %x
              %1 = mul %0, %x
              %2 = const f32[] [1.0]
              %3 = div %2, %x
              return %x, %0, %1, %3
        """,
        rtol=ROUNDING,
    )


def test_a_half_power_becomes_a_root():
    check_pass(
        simplify.expand_small_power,
        before="""
            func(%x: f32[]):
              %0 = const f32[] [0.5]
              %1 = pow %x, %0
              return %1
        """,
        after="""
            func(%x: f32[]):
              %0 = const f32[] [-inf]
              %1 = eq %x, %0
              %2 = const f32[] [inf]
              %3 = sqrt %x
              %4 = abs %3
              %5 = select %1, %2, %4
              return %5
        """,
        rtol=ROUNDING,
    )


def test_other_mixed_and_complex_powers_stay():
    check_unchanged(
        simplify.expand_small_power,
        """
            func(%x: f32[2], %z: c64[]):
              %0 = const f32[2] [2.5,2.5]
              %1 = pow %x, %0
              %2 = const f32[2] [2.0,3.0]
              %3 = pow %x, %2
              %4 = const c64[] [0.5,0.0]
              %5 = pow %z, %4
              return %1, %3, %5
        """,
    )


NAN, INF = np.nan, np.inf
SPECIAL = [NAN, INF, -INF, 0.0, -0.0, 4.0, -4.0]
# As C's `pow` defines them.
POWERS = {
    1: [NAN, INF, -INF, 0.0, -0.0, 4.0, -4.0],
    2: [NAN, INF, INF, 0.0, 0.0, 16.0, 16.0],
    3: [NAN, INF, -INF, 0.0, -0.0, 64.0, -64.0],
    -1: [NAN, 0.0, -0.0, INF, -INF, 0.25, -0.25],
    0.5: [NAN, INF, INF, 0.0, 0.0, 2.0, NAN],
    -0.5: [NAN, 0.0, 0.0, INF, INF, 0.5, NAN],
}


@pytest.mark.parametrize("dtype", [dtypes.float32, dtypes.float64, dtypes.float16, dtypes.bfloat16], ids=str)
@pytest.mark.parametrize("exponent", POWERS)
@pytest.mark.parametrize("rows", [1, 20])  # with 20 the exponent is a broadcast, and not a folded constant
def test_powers_keep_special_values(dtype, exponent, rows):
    b = Builder()
    original = b.program([b.pow(b.param(dtype, [rows, len(SPECIAL)]), exponent)])
    expanded = simplify.simplify(original)
    assert p.pow_ not in {node.op for node in expanded.nodes()}
    for program in (original, expanded):
        (found,) = interpret(program, [np.array([SPECIAL] * rows, dtype.numpy)])
        assert str(found.astype(float).tolist()) == str([POWERS[exponent]] * rows)  # text tells zeros' signs apart


def test_a_channel_factor_scales_the_filters():
    check_pass(
        simplify.fold_into_weights,
        before="""
            func(%x: f32[1,5,4], %w: weight f32[3,2,6], %scale: weight f32[1,1,6]):
              %0 = conv %x, %w dilations=[1] groups=2 padding=[[1,1]] strides=[1]
              %1 = broadcast %scale shape=[1,5,6]
              %2 = mul %1, %0
              return %2
        """,
        after="""
            func(%x: f32[1,5,4], %w: weight f32[3,2,6], %scale: weight f32[1,1,6]):
              %0 = reshape %scale shape=[6]
              %1 = reshape %0 shape=[1,1,6]
              %2 = broadcast %1 shape=[3,2,6]
              %3 = mul %w, %2
              %4 = conv %x, %3 dilations=[1] groups=2 padding=[[1,1]] strides=[1]
              return %4
        """,
        rtol=ROUNDING,
    )


def test_batch_norm_becomes_scaled_weights_and_one_bias():
    check_pass(
        simplify.RULES,
        before="""
            func[n](%x: f32[n,3], %w: weight f32[3,2]):
              %0 = dot %x, %w
              %1 = const f32[1,2] [1.0,2.0]
              %2 = broadcast %1 shape=[n,2]
              %3 = sub %0, %2
              %4 = const f32[1,2] [3.0,5.0]
              %5 = broadcast %4 shape=[n,2]
              %6 = mul %3, %5
              %7 = const f32[1,2] [0.5,0.25]
              %8 = broadcast %7 shape=[n,2]
              %9 = add %8, %6
              return %9
        """,
        after="""
            func[n](%x: f32[n,3], %w: weight f32[3,2]):
              %0 = const f32[3,2] [3.0,5.0,3.0,5.0,3.0,5.0]
              %1 = mul %w, %0
              %2 = dot %x, %1
              %3 = const f32[1,2] [-2.5,-9.75]
              %4 = broadcast %3 shape=[n,2]
              %5 = add %2, %4
              return %5
        """,
        rtol=ROUNDING,
    )


def test_a_shared_product_is_not_computed_twice():
    check_unchanged(
        simplify.fold_into_weights,
        """
            func(%x: f32[1,3], %w: weight f32[3,2], %scale: weight f32[1,2]):
              %0 = dot %x, %w
              %1 = mul %0, %scale
              return %1, %0
        """,
    )


def test_a_product_whose_biased_value_is_shared_is_not_computed_twice():
    check_unchanged(
        simplify.fold_into_weights,
        """
            func(%x: f32[1,3], %w: weight f32[3,2], %c: weight f32[1,2]):
              %0 = dot %x, %w
              %1 = add %0, %c
              %2 = mul %1, %c
              %3 = tanh %1
              return %2, %3
        """,
    )


def test_a_factor_for_each_row_is_not_folded():
    check_unchanged(
        simplify.fold_into_weights,
        """
            func(%x: f32[2,3], %w: weight f32[3,2], %scale: weight f32[2,1]):
              %0 = dot %x, %w
              %1 = broadcast %scale shape=[2,2]
              %2 = mul %0, %1
              return %2
        """,
    )


def test_nothing_that_changes_with_each_call_is_folded():
    check_unchanged(
        simplify.fold_into_weights,
        """
            func(%x: f32[1,3], %w: weight f32[3,2], %y: f32[3,2], %fed: f32[1,2], %scale: weight f32[1,2]):
              %0 = dot %x, %w
              %1 = mul %0, %fed
              %2 = dot %x, %y
              %3 = mul %2, %scale
              return %1, %3
        """,
    )


def test_a_product_that_is_subtracted_is_not_taken_for_a_biased_one():
    check_unchanged(
        simplify.fold_into_weights,
        """
            func(%x: f32[1,3], %w: weight f32[3,2], %c: weight f32[1,2]):
              %0 = dot %x, %w
              %1 = sub %c, %0
              %2 = mul %1, %c
              return %2
        """,
    )


def test_integer_weights_are_not_scaled():
    check_unchanged(
        simplify.fold_into_weights,
        """
            func(%x: i32[1,3], %w: weight i32[3,2], %scale: weight i32[1,2]):
              %0 = dot %x, %w
              %1 = mul %0, %scale
              return %1
        """,
    )
