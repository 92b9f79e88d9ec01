"""Composite ops rewritten into simpler ones: what comes out, and that it computes what TensorFlow's kernel does."""

import numpy as np
import pytest

from graphweld.ops import find_op, run_on_host
from graphweld.passes.bodies import bodies_of
from graphweld.passes.infer import infer_shapes
from graphweld.passes.lower_ops import lower_ops
from tests.ops.cases import BITS, EXACT, SUM, ULP, floats, ints, specials, strings
from tests.ops.harness import assert_agrees
from tests.passes.graphs import assert_listing, building, extracted, only, ops_of, placeholder, precedes, raw
from tests.reference import session, tf

PASSES = (infer_shapes, lower_ops)
COLUMN, ROW = specials()[:, None], specials()
HALVES = np.float32([*np.arange(-3, 3, 0.25), 0.49999997, 2**23 + 1, 2**23 - 0.5, -1e30, *specials()])
LABELS = np.float32([[0, 1, 0], [0.5, 0, 0.5]])


def evaluate(function, arrays):
    values = {arg.output(): array for arg, array in zip(function.args, arrays)}
    for node in function.body.topological_order():
        if node.op not in ("_Arg", "_Retval"):
            results = run_on_host(None, find_op(node.op), node, [values[source] for source in node.inputs])
            values.update(zip(node.outputs(), results))
    return [values[result.inputs[0]] for result in function.results]


def lowered(make, arrays, shapes=None):
    with building() as graph:
        shapes = shapes or [array.shape for array in arrays]
        fed = [placeholder(name, shape, tf.as_dtype(x.dtype)) for name, shape, x in zip("abcde", shapes, arrays)]
        results = tf.nest.flatten(make(*fed))
    return extracted(graph, fed, results, passes=PASSES), graph, dict(zip(fed, arrays)), results


def with_inputs(op, *names, **attrs):
    return lambda *inputs: getattr(raw, op)(**dict(zip(names, inputs)), **attrs)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "tolerance"),
    [
        *((op, {"x": ROW}, {}, EXACT) for op in ("Square", "IsNan", "IsInf", "OnesLike", "ZerosLike")),
        *((op, {"x": COLUMN, "y": ROW}, {}, ULP) for op in ("DivNoNan", "MulNoNan", "Xdivy", "Xlogy", "Xlog1py")),
        *((op, {"y": floats(9), "dy": floats(9, seed=1)}, {}, ULP) for op in ("TanhGrad", "SqrtGrad", "RsqrtGrad")),
        ("TanhGrad", {"y": floats(9, dtype=np.float16), "dy": floats(9, dtype=np.float16, seed=1)}, {}, SUM),
        *((op, {"x": HALVES}, {}, BITS) for op in ("Round", "Rint")),
        ("Reciprocal", {"x": ROW}, {}, ULP),
        ("SquaredDifference", {"x": ints(2, 1), "y": ints(3)}, {}, EXACT),
        ("Fill", {"dims": np.int32([2, 3]), "value": floats()}, {}, EXACT),
        *(("Pad", {"input": x, "paddings": np.int32([[1, 2]])}, {}, EXACT) for x in (floats(2), strings(2))),
        *(("Size", {"input": floats(*shape)}, {"out_type": tf.int64}, EXACT) for shape in ((), (2, 3))),
        *(("L2Loss", {"t": floats(*shape)}, {}, SUM) for shape in ((), (2, 3))),
        *(("BiasAddGrad", {"out_backprop": floats(2, 3, 4, 5)}, {"data_format": f}, SUM) for f in ("NHWC", "NCHW")),
        ("SoftmaxCrossEntropyWithLogits", {"features": floats(2, 3), "labels": LABELS}, {}, SUM),
        ("SparseSoftmaxCrossEntropyWithLogits", {"features": floats(2, 3), "labels": np.int64([2, 0])}, {}, SUM),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_replacement_agrees_with_tensorflow(op, inputs, attrs, tolerance):
    arrays = list(inputs.values())
    function, graph, feeds, results = lowered(with_inputs(op, *inputs, **attrs), arrays)
    assert op not in ops_of(function)
    with session(graph) as reference:
        for found, expected in zip(evaluate(function, arrays), reference.run(results, feeds), strict=True):
            assert_agrees(found, np.asarray(expected), tolerance)


def test_add_n_adds_neighbours_by_rounds():
    def total(count):
        return lowered(lambda *terms: raw.AddN(inputs=terms, name="n"), [floats(2)] * count)[0]

    assert_listing(total(1), "return a")
    assert_listing(total(2), "n = AddV2 a b\nreturn n")
    assert_listing(total(3), "n/AddV2 = AddV2 a b\nn = AddV2 n/AddV2 c\nreturn n")
    assert_listing(
        total(5),
        """
        n/AddV2 = AddV2 a b
        n/AddV2_1 = AddV2 c d
        n/AddV2_2 = AddV2 n/AddV2 n/AddV2_1
        n = AddV2 n/AddV2_2 e
        return n
        """,
    )


def test_rounding_leaves_integers_unchanged():
    assert_listing(lowered(with_inputs("Round", "x"), [ints(3)])[0], "return a")


def test_ones_like_needs_no_rank():
    function, *_ = lowered(with_inputs("OnesLike", "x", name="ones"), [ints(2)], [None])
    assert_listing(
        function, "ones/Const = Const 1\nones/Shape = Shape a\nones = BroadcastTo ones/Const ones/Shape\nreturn ones"
    )
    assert only(function, "Shape").attr("out_type").name == "int64"


def test_a_complex_squared_difference_takes_the_conjugate():
    function, *_ = lowered(with_inputs("SquaredDifference", "x", "y", name="d"), [np.complex64([1])] * 2)
    assert_listing(function, "d/Sub = Sub a b\nd/Conj = Conj d/Sub\nd = Mul d/Sub d/Conj\nreturn d")


def test_a_label_out_of_range_gives_nan_in_its_row():
    arrays = [floats(3, 4), np.int32([4, 1, -1])]
    function, *_ = lowered(with_inputs("SparseSoftmaxCrossEntropyWithLogits", "features", "labels"), arrays)
    loss, gradient = evaluate(function, arrays)
    assert np.isnan(loss).tolist() == [True, False, True]
    assert np.isnan(gradient).sum(axis=1).tolist() == [4, 0, 4]


def test_variants_and_unknown_shapes_are_left_alone():
    def make(x, labels):
        items = raw.TensorListFromTensor(tensor=x, element_shape=-1)
        sparse = raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=labels)
        return raw.AddN(inputs=[items, items]), raw.ZerosLike(x=items), raw.L2Loss(t=x), sparse.loss

    function, *_ = lowered(make, [floats(2, 2), ints(2)], [None, None])
    assert {"AddN", "ZerosLike", "L2Loss", "SparseSoftmaxCrossEntropyWithLogits"} <= set(ops_of(function))


def test_control_edges_are_kept():
    def make(x):
        with tf.control_dependencies([raw.NoOp(name="first")]):
            square, alone = raw.Square(x=x, name="square"), raw.AddN(inputs=[x], name="alone")
        with tf.control_dependencies([square]):
            return raw.Neg(x=x, name="last"), alone

    body = (function := lowered(make, [floats(2)])[0]).body
    assert precedes(body["first"], only(function, "Mul"))
    assert precedes(only(function, "Mul"), body["last"])
    assert precedes(body["first"], function.results[1])


def test_bodies_are_lowered():
    function, *_ = lowered(lambda x: tf.cond(x > 0, lambda: raw.Square(x=x), lambda: x), [floats()])
    assert "Square" not in ops_of(then := bodies_of(only(function, "StatelessIf"))[0])
    assert "Mul" in ops_of(then)


def test_a_new_constant_joins_the_frame_of_its_loop():
    with building(old_control_flow=True) as graph:
        x = placeholder("x", ())
        (result,) = tf.while_loop(lambda y: y < 0.5, lambda y: [raw.Reciprocal(x=y, name="r")], [x])
    function = extracted(graph, [x], [result], passes=PASSES)
    assert precedes(only(function, "Switch"), function.body["while/r/Const"])
