"""A step of TensorFlow's two ResNet-50 training graphs: placed on a GPU, channels first, one of them in float16.

No CPU kernel of TensorFlow runs them, so the compiled step is compared with the interpreter. Deep training is
ill-conditioned, so the updates of both are measured against a run in float64.
"""

from dataclasses import dataclass

import numpy as np
import pytest
from google.protobuf import text_format

import graphweld as gw
from tests.corpus import CORPUS, needs_corpus
from tests.reference import tf

pytestmark = needs_corpus

BATCH = 2
NARROW_FLOATS = (tf.float16.as_datatype_enum, tf.float32.as_datatype_enum)


@dataclass(frozen=True)
class Network:
    file: str
    batch: int  # as the file has it
    loss: str
    targets: tuple[str, ...]
    loss_tolerance: float


NETWORKS = {
    "float32": Network("keras_imagenet_main_graph_mode.pbtxt", 117, "loss_1/add:0", ("group_deps_1",), 1e-4),
    "float16": Network("keras_imagenet_main.pbtxt", 192, "training_1/Identity:0", (), 1e-2),
}


def with_small_batch(network):
    graph = text_format.Parse((CORPUS / "clustering" / network.file).read_text(), tf.compat.v1.GraphDef())
    for node in graph.node:
        if node.op == "VarHandleOp" and [dim.size for dim in node.attr["shape"].shape.dim[:1]] == [network.batch]:
            node.attr["shape"].shape.dim[0].size = BATCH
        elif node.op == "Const":
            tensor = node.attr["value"].tensor
            value = tf.make_ndarray(tensor)
            if value.shape[:1] == (network.batch,):  # each example's share of the loss
                tensor.CopyFrom(tf.make_tensor_proto(value[:BATCH] * (network.batch / BATCH)))
            elif value.size and value.flat[0] == network.batch:  # the count itself, or a shape
                value.flat[0] = BATCH
                tensor.CopyFrom(tf.make_tensor_proto(value))
    return graph


def in_float64(original):
    graph, double = tf.compat.v1.GraphDef(), tf.float64.as_datatype_enum
    graph.CopyFrom(original)
    for node in graph.node:
        if node.op.startswith("FusedBatchNorm") and node.op.endswith("V2"):  # which keeps its scale in float32
            node.op = node.op.removesuffix("V2")
            del node.attr["U"]
        for attr in node.attr.values():
            if attr.type in NARROW_FLOATS:
                attr.type = double
            elif attr.list.type:
                attr.list.type[:] = [double if each in NARROW_FLOATS else each for each in attr.list.type]
            elif attr.tensor.dtype in NARROW_FLOATS:
                value = tf.make_ndarray(attr.tensor)
                # A repeated value is stored once, which keeps the file small.
                kept = value.flat[:1] if value.size and (value == value.flat[0]).all() else value
                attr.tensor.CopyFrom(tf.make_tensor_proto(kept.astype(np.float64), shape=value.shape))
    return graph


def variables_of(graph):
    """The name, dtype and shape of each variable, and what it is for."""
    roles = {}
    for node in graph.node:
        if node.op == "ResourceApplyKerasMomentum":
            roles.update({node.input[1]: "velocity", node.input[2]: "rate", node.input[4]: "momentum"})
        elif node.op in ("FusedBatchNorm", "FusedBatchNormV2"):
            roles[node.input[1]] = "last scale" if "branch2c" in node.name else "scale"
    for node in graph.node:
        if node.op == "ReadVariableOp" and node.name in roles:
            roles[node.input[0]] = roles[node.name]
    for node in graph.node:
        if node.op == "VarHandleOp":
            name, dtype, shape = node.attr["shared_name"].s.decode(), node.attr["dtype"].type, node.attr["shape"].shape
        elif "_handle_shapes" in node.attr:
            name, dtype = node.name, node.attr["_handle_dtypes"].list.type[0]
            shape = node.attr["_handle_shapes"].list.shape[0]
        else:
            continue
        yield name, tf.as_dtype(dtype).as_numpy_dtype, tuple(dim.size for dim in shape.dim), roles.get(node.name)


def initial_state(graph):
    """The variables and the feeds. One graph is fed its examples, and the other holds them in variables."""
    rng = np.random.default_rng(0)
    images, labels = rng.standard_normal((BATCH, 224, 224, 3)), rng.integers(0, 1001, (BATCH, 1))
    examples = {images.shape: images, labels.shape: labels}
    # Blocks that start near the identity, as is usual, keep rounding errors from drowning the gradients.
    fixed = {"velocity": 0, "rate": 0.1, "momentum": 0.9, "scale": 1, "last scale": 0.1}
    variables = {}
    for name, dtype, shape, role in variables_of(graph):
        if role or not shape:
            value = np.full(shape, fixed.get(role, 0))
        elif shape in examples:
            value = examples[shape]
        else:
            value = rng.standard_normal(shape) * (np.sqrt(2 / np.prod(shape[:-1])) if len(shape) > 1 else 0.1)
        variables[name] = value.astype(dtype)
    fed = [node.name for node in graph.node if node.op == "_Arg" and node.name not in variables]
    return variables, {f"{name}:0": labels if "target" in name else images.astype(np.float16) for name in fed}


def step(network, graph, folder, jit, variables, feeds):
    """The model after one step, and that step's loss."""
    path = folder / "graph.pb"
    path.write_bytes(graph.SerializeToString())
    model = gw.load(path, jit=jit, cache=False)
    for name, dtype, _, _ in variables_of(graph):
        model.variables[name] = variables[name].astype(dtype)
    (loss,) = model.run([network.loss], feeds, targets=network.targets)
    return model, loss


def update_errors(model, exact, before):
    """The median and the greatest error of the variables' updates, each relative to its update."""
    errors = []
    for name, old in before.items():
        got, want = model.variables[name], exact.variables[name]
        if old.ndim == 0 or np.array_equal(want, old):  # settings, counters and examples
            np.testing.assert_array_equal(got, want, name)
        else:
            errors.append(np.linalg.norm(got - want) / np.linalg.norm(want - old))
    assert len(errors) == 2 * 161 + 2 * 53, "each weight has a velocity, and each batch norm two statistics"
    return np.percentile(errors, [50, 100])


@pytest.mark.parametrize("precision", NETWORKS)
def test_a_step_is_one_cluster_and_agrees_with_the_interpreter(precision, tmp_path):
    network = NETWORKS[precision]
    graph = with_small_batch(network)
    variables, feeds = initial_state(graph)
    exact, _ = step(network, in_float64(graph), tmp_path, "off", variables, feeds)
    interpreted, expected_loss = step(network, graph, tmp_path, "off", variables, feeds)
    rounding_errors = update_errors(interpreted, exact, variables)
    del interpreted
    compiled, loss = step(network, graph, tmp_path, "always", variables, feeds)

    assert (compiled.stats.compilations, compiled.stats.host_nodes) == (1, 0)
    assert np.isfinite(loss)
    np.testing.assert_allclose(loss, expected_loss, rtol=network.loss_tolerance)
    # Otherwise an update that is left out would pass.
    np.testing.assert_array_less(3 * rounding_errors, 1)
    np.testing.assert_array_less(update_errors(compiled, exact, variables), 3 * rounding_errors)
