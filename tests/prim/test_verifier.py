from dataclasses import replace

import numpy as np
import pytest

from graphweld.core import dtypes
from graphweld.core.dim import Symbol
from graphweld.prim import Builder, Program
from graphweld.prim.verifier import MalformedProgramError, symbols_of, verify

N, M, K = Symbol("n"), Symbol("m"), Symbol("k", low=0)

b = Builder()
x, w = b.param(dtypes.float32, [N.dim]), b.param(dtypes.float32, [2], weight=True)
b.check(x < 1, "too large")
negated, ones = -x, b.const(np.ones(2, np.float32))
VALID = b.program([negated, b.slice(w, [M.dim], [1]), b.const([K.dim // 2], dtypes.int32)])


def returning(result):
    return replace(VALID, results=(result,))


def test_symbols_are_found_in_shapes_parameters_and_constants():
    verify(VALID)
    assert symbols_of(VALID) == [K, M, N]


FAULTS = {
    r"should have the type float32\[n\]": returning(replace(negated, dtype=dtypes.int32)),
    "the operands of add differ in type": returning(replace(x + x, inputs=(x, w))),
    "unexpected keyword argument": returning(replace(negated, params={"axis": 0})),
    "not among the program's parameters": Program((x,), (w,)),
    "listed as parameter 0": Program((w, x), ()),
    "listed as a check": replace(VALID, checks=(negated,)),
    "a check is used as a result": returning(VALID.checks[0]),
    "uses a check as an operand": returning(~VALID.checks[0]),
    r"holds an array of float64\[2\]": returning(replace(ones, value=np.ones(2))),
    r"holds an array of float32\[3\]": returning(replace(ones, value=np.ones(3, np.float32))),
    "must carry a value": returning(replace(ones, value=None)),
    "neither a Python integer nor symbolic": returning(replace(ones, shape=(np.int64(2),))),
    "marked invariant": returning(replace(negated, invariant=True)),
    "two different symbols are named n": returning(b.iota(Symbol("n", low=0).dim)),
    "the symbol i is a loop counter": returning(b.iota(Symbol("i", 0, 4).dim)),
}


@pytest.mark.parametrize("complaint", FAULTS)
def test_a_broken_invariant_is_named(complaint):
    with pytest.raises(MalformedProgramError, match=complaint):
        verify(FAULTS[complaint])
