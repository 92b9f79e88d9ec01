"""Reading and writing MLIR text, checked against what TensorFlow prints, accepts and computes."""

import importlib.util
import random
import re
from functools import cache

import numpy as np
import pytest

import graphweld as gw
from graphweld.toolkit import parse_mlir, run_passes, save, to_mlir
from tests.reference import tf

convert, tensorflow_passes = tf.mlir.experimental.convert_function, tf.mlir.experimental.run_pass_pipeline
START = np.array([1, 2, 3], np.float32)
X = np.array([0.5, -1, 2], np.float32)


def variables(v, x):
    v.assign_sub(x)
    before = v.read_value()
    v.assign_add(x * before)
    v.scatter_add(tf.IndexedSlices(2.0, [[0], [2]]))
    return before, v.read_value(), tf.gather(v, [2, 0])


def loop_with_a_list_and_a_branch(v, x):
    items = tf.TensorArray(tf.float32, size=4, element_shape=[3])
    for i in tf.range(4):
        if i > 1:
            v.assign_add(x)
        items = items.write(i, x * v)
    return [items.stack()]


def case_and_call(v, x):
    chosen = tf.switch_case(tf.cast(x[2], tf.int32) - 1, [lambda: x, lambda: -x * v])
    head, tail = tf.split(chosen, [1, 2])
    return tf.function(lambda z: tf.square(z[1:]) + 1)(tail), tf.nn.leaky_relu(head), tf.ones_like(v)


def strings(v, x):
    tf.debugging.assert_less(x, 9.0)
    joined = tf.strings.join([tf.constant([b'a"\n\xff', b"b\\"]), "é"])
    return joined, tf.strings.format("x is {}", x)


def parsing(v, x):
    features = {"a": tf.io.FixedLenFeature([2], tf.float32, [1, 2]), "b": tf.io.VarLenFeature(tf.int64)}
    return [tf.io.parse_example(tf.strings.as_string(x), features)["a"], *tf.dynamic_partition(x, [0, 1, 0], 2)]


RUNNABLE = [variables, loop_with_a_list_and_a_branch, case_and_call]


@cache
def traced(function):
    """The concrete function, and its results and final variable."""
    v = tf.Variable(START)
    concrete = tf.function(lambda x: function(v, x)).get_concrete_function(tf.TensorSpec([3]))
    concrete.keeps_alive = v
    return concrete, [x.numpy() for x in (*concrete(X), v)] if function in RUNNABLE else None


def ops_of(text):
    return re.findall(r'"(tf\.\w+)"', text)


@pytest.mark.parametrize("function", [*RUNNABLE, strings, parsing])
def test_what_tensorflow_prints_comes_back_the_same(function):
    text = convert(traced(function)[0])
    ours = to_mlir(parse_mlir(text))
    assert to_mlir(parse_mlir(ours)) == ours
    # An empty device is no device.
    first, second = (tensorflow_passes(x, "").replace(' {device = ""}', "") for x in (ours, text))
    assert first == second


def test_a_format_keeps_its_template():
    (node,) = [x for x in parse_mlir(convert(traced(strings)[0])).entries[0].body if x.op == "StringFormat"]
    assert node.attr("template") == "x is {}"


def test_locations_are_skipped():
    concrete = traced(variables)[0]
    assert to_mlir(parse_mlir(convert(concrete, show_debug_info=True))) == to_mlir(parse_mlir(convert(concrete)))


def test_islands_are_unwrapped_in_order():
    text = convert(traced(variables)[0], pass_pipeline="")
    ours = to_mlir(parse_mlir(text))
    assert "tf_executor.island" in text and "tf_executor" not in ours
    assert ops_of(ours) == ops_of(text)


def run_as_graph(module, folder, start):
    """The results, and the final values of the variables."""
    save(module, folder / "graph.pb")
    model, entry = gw.load(folder / "graph.pb", jit="off"), module.entries[0]
    handles = [arg.name for arg in entry.args if arg.attr("T").name == "resource"]
    for name, value in zip(handles, start, strict=True):
        model.variables[name] = value
    fetches = [result.name.removesuffix("_RetVal") for result in entry.results]
    return [*model.run(fetches, {entry.args[0].name: X}), *(model.variables[name] for name in handles)]


@pytest.mark.parametrize("function", RUNNABLE)
@pytest.mark.parametrize(
    "passes", ["", "lower-ops,cse,fold", "decompose-resources,lift-variables", "lower-lists,decompose-resources,inline"]
)
def test_answers_survive_passes_and_text(function, passes, tmp_path):
    concrete, expected = traced(function)
    module = parse_mlir(convert(concrete))
    run_passes(module, passes)
    text = to_mlir(module)
    tensorflow_passes(text, "")
    for found, wanted in zip(run_as_graph(parse_mlir(text), tmp_path, [START]), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-6)


OPTIMISERS = {
    "Momentum": (2, "s g s", "use_nesterov = true"),
    "KerasMomentum": (2, "s g s", "use_nesterov = true"),
    "Adagrad": (2, "s g", "update_slots = true"),
    "AdagradV2": (2, "s s g", "update_slots = true"),
    "Adam": (3, "s s s s s s g", "use_nesterov = true"),
    "RMSProp": (3, "s s s s g", "use_locking = true"),
    "CenteredRMSProp": (4, "s s s s g", "use_locking = true"),
    "Ftrl": (3, "g s s s negative", "use_locking = true"),
    "ProximalAdagrad": (2, "s s s g", "use_locking = true"),
}


@pytest.mark.parametrize("name", OPTIMISERS)
def test_an_optimiser_in_a_cluster_computes_what_tensorflows_decomposition_does(name, tmp_path):
    count, inputs, attrs = OPTIMISERS[name]
    handle, kinds = "tensor<*x!tf_type.resource<tensor<3xf32>>>", inputs.split()
    operands = [*(f"%v{i}" for i in range(count)), *("%g" if x == "g" else f"%s{i}" for i, x in enumerate(kinds))]
    types = [*[handle] * count, *("tensor<3xf32>" if x == "g" else "tensor<f32>" for x in kinds)]
    scalars = "\n".join(
        f'%s{i} = "tf.Const"() {{value = dense<{-0.5 if x == "negative" else (i + 2) / 10}> : tensor<f32>}}'
        " : () -> tensor<f32>"
        for i, x in enumerate(kinds)
    )
    text = f"""
        func.func @f(%g: tensor<3xf32>, {", ".join(f"%v{i}: {handle}" for i in range(count))}) -> tensor<3xf32> {{
          {scalars}
          "tf_device.cluster"() ({{
            "tf.ResourceApply{name}"({", ".join(operands)}) {{{attrs}}} : ({", ".join(types)}) -> ()
            tf_device.return
          }}) : () -> ()
          return %g : tensor<3xf32>
        }}"""
    theirs = parse_mlir(tensorflow_passes(text, "tf-device-decompose-resource-ops-in-cluster,tf-resource-op-lifting"))
    ours = parse_mlir(text)
    run_passes(ours, "decompose-resources-in-clusters,lift-resources")
    inside = to_mlir(ours).partition('"tf_device.cluster"')[2].partition("tf_device.return")[0]
    assert "resource" not in inside and "tf._" not in inside
    start = [START * scale for scale in (1, 0.5, 9, 2)[:count]]
    if name == "CenteredRMSProp":
        start[1] = start[1] / 10  # the mean gradient must not exceed the root of the mean square
    np.testing.assert_allclose(*(run_as_graph(x, tmp_path, start) for x in (ours, theirs)), rtol=1e-5, equal_nan=False)


CONSTANTS = [
    np.array([np.nan, -np.inf, -0.0, 0.1, 1e-45], np.float32),
    np.array([0.0, -0.0], np.float64),
    np.array([[np.pi], [1e300]]),
    np.array([0.1, 65504], np.float16),
    np.array([0.1, np.nan], tf.bfloat16.as_numpy_dtype),
    np.arange(120, dtype=np.float32).reshape(2, 60),
    np.array([True, False, False] * 41),
    np.array([1 + 2j, complex(np.inf, -0.0)], np.complex64),
    np.array([-128, 127], np.int8),
    np.array([2**64 - 1, 0], np.uint64),
    np.full((20, 20), 7, np.int64),
    np.zeros((2, 0), np.int32),
    np.array([b"\0\xff", b"0x00"], object),
    np.array(b"0x00", object),
]


def test_constants_keep_their_bits():
    def constants():
        return [*map(tf.constant, CONSTANTS), tf.constant(np.array([-3, 2], np.int8), tf.qint8)]

    text = convert(tf.function(constants).get_concrete_function())
    for module in (parse_mlir(text), parse_mlir(tensorflow_passes(to_mlir(parse_mlir(text)), ""))):
        expected = [*CONSTANTS, np.array([-3, 2], np.int8)]
        for result, wanted in zip(module.entries[0].results, expected, strict=True):
            found = result.inputs[0].node.inputs[0].node.attr("value").array()
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
            assert found.tolist() == wanted.tolist() if wanted.dtype == object else found.tobytes() == wanted.tobytes()


EFFECTS = """
!handle = tensor<*x!tf_type.resource>
func.func @f(%a: !handle, %b: !handle, %x: tensor<f32>, %p: tensor<i1>, %s: tensor<!tf_type.string>) -> tensor<f32> {
  %0 = "tf.ReadVariableOp"(%a) : (!handle) -> tensor<f32>
  "tf.AssignVariableOp"(%a, %x) : (!handle, tensor<f32>) -> ()
  "tf.PrintV2"(%s) : (tensor<!tf_type.string>) -> ()
  "tf.Assert"(%p, %x) : (tensor<i1>, tensor<f32>) -> ()
  "tf.AssignVariableOp"(%b, %x) : (!handle, tensor<f32>) -> ()
  %1 = "tf.ReadVariableOp"(%a) : (!handle) -> tensor<f32>
  "tf.Custom"(%x) : (tensor<f32>) -> ()
  %2 = "tf.Sub"(%1, %0) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %2 : tensor<f32>
}
"""


def test_effects_keep_their_order_and_are_not_pruned():
    module = parse_mlir(EFFECTS)
    run_passes(module, "cse,prune,fold,clean-up,inline")
    assert ops_of(to_mlir(module)) == ops_of(EFFECTS)


def in_function(line):
    return f"func.func @f(%x: tensor<f32>) {{\n  {line}\n  return\n}}"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "line 1, column 1"),
        ("func.func @f( {", "line 1, column 15: Expected"),
        (in_function('%0 = "tf.Neg"(%y) : (tensor<f32>) -> tensor<f32>'), "line 2, column 17: the value %y is not"),
        (in_function('%0 = "tf.Neg"(%x) : (tensor<i32>) -> tensor<i32>'), "line 2, column 17: operand is used with"),
        (in_function('%0 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<i32>'), "line 2, column 3: the results of tf.Neg"),
        (in_function('%0 = "tf.Sub"(%x) : (tensor<f32>) -> tensor<f32>'), "line 2, column 3: tf.Sub cannot have 1"),
        (in_function('%0 = "tf.Neg"(%x) : (tensor<f32>) -> f32'), "line 2, column 3: expected a tensor type"),
        (in_function('%0 = "tf.Const"() : () -> tensor<f32>'), "line 2, column 3: .* lacks the attribute 'value'"),
        (in_function("%0 = arith.constant dense<[1, 2]> : tensor<3xi32>"), r"line 2, column 23: .* \[2\], not \[3\]"),
        (in_function("%0 = arith.constant dense<300> : tensor<i8>"), "line 2, column 23: .*300"),
        (in_function('"mhlo.add"() : () -> ()'), "line 2, column 3: mhlo.add is not supported"),
        (in_function('"tf.IfRegion"() ({}) : () -> ()'), "line 2, column 3: tf.IfRegion has regions"),
        (in_function("func.call @g() : () -> ()"), "line 2, column 3: the module has no function 'g'"),
        (in_function("func.call @f() : () -> ()"), r"line 2, column 3: the function 'f' maps \[float32\] to \[\]"),
        (in_function("") + "\n" + in_function(""), "line 5, column 1: the function 'f' is defined twice"),
        ("func.func @f() -> tensor<f32> {\n  return\n}", r"line 2, column 3: this returns \[\]"),
        ("func.func private @f()", "line 1, column 1: a function needs a body"),
        (in_function('"tf.A"() {a = ' + "[" * 5000), "line 2, column .*: the text is nested too deeply"),
    ],
    ids=lambda value: value[-30:],
)
def test_malformed_text_gets_a_line_and_a_column(text, complaint):
    with pytest.raises(gw.ModelFormatError, match=complaint):
        parse_mlir(text)


def test_damaged_text_is_read_or_refused_with_a_position():
    words = re.findall(r"[\w.%@!#]+|\s+|.", convert(traced(loop_with_a_list_and_a_branch)[0]))
    generator, refused = random.Random(0), 0
    for _ in range(60):
        damaged = list(words)
        damaged[generator.randrange(len(words))] = generator.choice(["", *words])
        try:
            to_mlir(parse_mlir("".join(damaged)))
        except gw.ModelFormatError as error:
            assert re.search(r"line \d+, column \d+", str(error))
            refused += 1
    assert refused > 20


def test_a_missing_xdsl_names_the_extra(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(gw.FailedPreconditionError, match=r"graphweld\[mlir\]"):
        parse_mlir(EFFECTS)
