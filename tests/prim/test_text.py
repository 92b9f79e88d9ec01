"""The printer and the parser."""

from textwrap import dedent

import numpy as np
import pytest

from graphweld.core import dtypes
from graphweld.core.dim import Symbol
from graphweld.core.errors import ModelFormatError
from graphweld.prim import Builder
from graphweld.prim import primitives as p
from graphweld.prim.parser import parse_program
from graphweld.prim.printer import format_program
from tests.core.trees import World, seeded, symbolic

n, k = Symbol("n").dim, Symbol("k", low=0).dim


def read_back(program):
    text = format_program(program)
    parsed = parse_program(text)
    assert format_program(parsed) == text
    return parsed


def constant_read_back(value, dtype):
    b = Builder()
    (result,) = read_back(b.program([b.const(value, dtype)])).results
    assert result.dtype is dtype
    return result.value


def test_a_program_prints_in_order_with_its_checks_first():
    b = Builder()
    x, w = b.param(dtypes.float32, [(n + 1) // 2, 4]), b.param(dtypes.float32, [4, k], weight=True)
    b.origin = "dense/MatMul"
    product = b.dot(x, w)
    b.origin = ""
    b.check(b.eq(x, x), "found {}", x)
    total = b.convert(b.reduce(p.add, product, [1]), dtypes.int8)
    program = b.program([total, b.const([2 * n - 1, -3], dtypes.int64), b.const(np.float32([[0.1, -0.0, np.nan]]))])
    assert format_program(program, ["x", "w"]) == dedent("""\
        func[k>=0, n](%x: f32[floordiv(n+1,2),4], %w: weight f32[4,k]):
          %0 = eq %x, %x
          check %0, %x message="found {}"
          %1 = dot %x, %w from "dense/MatMul"
          %2 = reduce %1 axes=[1] combine=add
          %3 = convert %2 dtype=i8
          %4 = const i64[2] [2*n-1,-3]
          %5 = const f32[1,3] [0.1,-0.0,nan]
          return %3, %4, %5
    """)
    for before, after in zip(program.nodes(), read_back(program).nodes(), strict=True):
        for field in ("op", "type", "params", "invariant", "origin"):
            assert getattr(after, field) == getattr(before, field)


@pytest.mark.parametrize("dtype", [d for d in dtypes.ALL if d.kind not in ("bool", "string", "resource", "variant")])
def test_any_bits_of_a_constant_survive(dtype):
    noise = np.random.default_rng(0).bytes(1000 * dtype.itemsize)
    array = np.frombuffer(noise + b"\xff" * dtype.itemsize + b"\x01".ljust(dtype.itemsize, b"\0"), dtype.numpy)
    assert constant_read_back(array, dtype).tobytes() == array.tobytes()


@pytest.mark.parametrize("dtype", sorted(dtypes.FLOATS, key=str))
def test_special_floats_survive(dtype):
    array = np.array([[np.nan, -np.nan, np.inf], [-np.inf, 0.0, -0.0]]).astype(dtype.numpy).T
    found = constant_read_back(array, dtype)
    assert (found.shape, found.tobytes()) == (array.shape, array.tobytes())


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        ([[True], [False]], dtypes.bool_),
        ([[], []], dtypes.float32),
        ([bytes(range(256)), b"", b"a\0"], dtypes.string),
        (b"scalar", dtypes.string),
        ([[n * k, 0], [-n, 5]], dtypes.int32),
        (n, dtypes.int64),
    ],
)
def test_other_constants_survive(value, dtype):
    assert constant_read_back(value, dtype).tolist() == value


@seeded(100)
def test_symbolic_sizes_come_back_with_their_spelling(rng):
    world = World.random(rng, counters=0)
    sizes = [symbolic(world.tree(3)) for _ in range(4)]
    assert constant_read_back(sizes, dtypes.int64).tolist() == sizes


def test_messages_and_origins_are_escaped():
    awkward = 'a "b" \\ # from\n\x1b[2J\x7f\u2028 é \udcff {}'
    b = Builder()
    ok = b.param(dtypes.bool_, [])
    for b.origin in (awkward, "another"):
        b.check(ok, awkward)
    assert format_program(b.program([])).replace("\n", "").isprintable()
    checks = read_back(b.program([])).checks
    assert [(check.params["message"], check.origin) for check in checks] == [(awkward, awkward), (awkward, "another")]


def test_names_comments_and_spacing_are_free_and_nothing_is_folded():
    text = "# doubles\nfunc ( ) :\n\n%two = const i32 [ ] [ 2 ]  # a scalar\n%four = add %two,%two\nreturn %four"
    assert format_program(parse_program(text)) == "func():\n  %0 = const i32[] [2]\n  %1 = add %0, %0\n  return %1\n"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("%0 = frobnicate %x", "expected a primitive, and found 'frobnicate'"),
        ("%0 = neg %y", "expected a value defined earlier, and found '%y'"),
        ("%x = neg %x", "expected a new name, and found '%x'"),
        ("%0 = not %x", "not does not take float32"),
        ("%0 = reshape %x shape=[5]", "reshape keeps the number of elements"),
        ("%0 = reshape %x shape=[m]", "expected an integer or a declared symbol, and found 'm'"),
        ("%0 = reshape %x shape=[2", "expected ',' or ']', and found the end of the line"),
        ("%0 = reshape %x", "shape"),
        ("%0 = convert %x dtype=f24", "expected a dtype, and found 'f24'"),
        ("%0 = const f32[2] [1.0]", "size 1"),
        ("%0 = const u8[] [256]", "256"),
        ("%0 = const i32[] [floordiv(1,0)]", "zero"),
        ("%0 = reshape %x shape=" + "[" * 5000, "recursion"),
        ("return %x %x", "expected the end of the line"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_reported_with_its_line(line, complaint):
    with pytest.raises(ModelFormatError, match=f"line 2: .*{complaint}"):
        parse_program(f"func(%x: f32[2]):\n{line}\nreturn %x")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "expected 'func'"),
        ("func():", "no 'return'"),
        ("func():\nreturn\nreturn", "nothing may follow"),
        ("func(%x: f32[-1]):\nreturn", "negative"),
    ],
)
def test_an_incomplete_or_malformed_program_is_rejected(text, complaint):
    with pytest.raises(ModelFormatError, match=complaint):
        parse_program(text)
