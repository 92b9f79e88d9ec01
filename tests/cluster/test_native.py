import numpy as np
import pytest

from graphweld.cluster import Role, Rule
from graphweld.passes.infer import infer_shapes
from graphweld.passes.references import make_reads_explicit
from tests.cluster.checks import clustered
from tests.passes.graphs import building, extracted, placeholder, raw, reference_variable, tf


def clusters_of(graph, feeds, fetches, targets=(), **options):
    return clustered(extracted(graph, feeds, fetches, targets, [make_reads_explicit, infer_shapes]), **options)


def members(clustering):
    return [sorted(node.name for node in cluster.nodes) for cluster in clustering.clusters]


def roles(cluster):
    return {entry.source.node.name: entry.role for entry in cluster.inputs}


def refusals(clustering):
    return [(x.rule, [node.name for node in x.path or x.nodes]) for x in clustering.refusals]


def on_host(x, name="host"):
    return raw.Multinomial(logits=x, num_samples=2, output_dtype=tf.int32, name=name)


def test_unconnected_siblings_are_one_cluster():
    with building() as graph:
        x, y = placeholder("x"), placeholder("y")
        fetches = [tf.exp(x, name="a"), tf.sin(y, name="b")]
    clustering = clusters_of(graph, [x, y], fetches)
    assert members(clustering) == [["a", "b"]]
    assert roles(clustering.clusters[0]) == {"x": Role.DATA, "y": Role.DATA}
    assert not clustering.refusals


def test_a_host_op_in_the_middle_makes_two_clusters_and_says_why():
    with building() as graph:
        x = placeholder("x", (2, 2))
        a = tf.exp(x, name="a")
        y = tf.add(tf.cast(on_host(a), tf.float32, name="b"), a, name="c")
    clustering = clusters_of(graph, [x], [y])
    assert members(clustering) == [["a"], ["b", "c"]]
    assert refusals(clustering) == [(Rule.HOST_KERNEL, ["host"]), (Rule.CYCLE, ["a", "host", "b"])]


def test_a_host_op_at_either_end_splits_nothing():
    with building() as graph:
        x = placeholder("x", (2, 2))
        y = on_host(tf.add(tf.cast(on_host(x), tf.float32, name="a"), tf.exp(x, name="b"), name="c"))
    assert members(clusters_of(graph, [x], [y])) == [["a", "b", "c"]]


def test_each_node_that_is_no_candidate_has_a_reason():
    with building() as graph:
        text, number = placeholder("text", dtype=tf.string), placeholder("number")
        fetches = [raw.Shape(input=text, name="in"), tf.cast(number, tf.complex64, name="out")]
        fetches.append(tf.numpy_function(abs, [number], tf.float32, name="python"))
    clustering = clusters_of(graph, [text, number], fetches)
    assert not clustering.clusters
    assert [(x.rule, x.nodes[0].name, x.detail) for x in clustering.refusals] == [
        (Rule.DTYPE, "in", "input 0 is string"),
        (Rule.DTYPE, "out", "output 0 is complex64"),
        (Rule.NO_DEFINITION, "python", "the op 'PyFunc' is not supported"),
    ]


def test_asserts_no_ops_and_control_edges_stay_inside():
    with building() as graph:
        x, ok = placeholder("x"), placeholder("ok", (), tf.bool)
        with tf.control_dependencies([tf.group(raw.Assert(condition=ok, data=["bad", x], name="check"), name="all")]):
            y = tf.exp(x, name="y")
    (cluster,) = clusters_of(graph, [x, ok], [y]).clusters
    assert [node.name for node in cluster.nodes] == ["check", "all", "y"]
    assert [node.name for node in cluster.function.body["y"].control_inputs] == ["all"]


def test_an_assert_with_a_fed_message_runs_on_the_host():
    with building() as graph:
        text, ok = placeholder("text", (), tf.string), placeholder("ok", (), tf.bool)
        check = raw.Assert(condition=ok, data=[text], name="check")
    assert refusals(clusters_of(graph, [text, ok], [], [check])) == [(Rule.DTYPE, ["check"])]


def test_constants_are_copied_and_are_steps_only_for_the_host():
    with building() as graph:
        x, shared = placeholder("x", (2, 2)), tf.constant(2.0, name="shared")
        y = tf.cast(on_host(x * shared), tf.float32) * shared
    clustering = clusters_of(graph, [x], [y])
    assert all("shared" in cluster.function.body and len(cluster.inputs) == 1 for cluster in clustering.clusters)
    assert [step.name for step in clustering.steps if getattr(step, "op", "") == "Const"] == ["host/num_samples"]


@pytest.mark.parametrize("make", [lambda: tf.Variable(2.0, name="v"), lambda: reference_variable("v", 2.0)])
def test_work_on_weights_goes_to_the_cluster_that_uses_it(make):
    with building() as graph:
        x = placeholder("x", (2, 2))
        weight = tf.sqrt(make()) + tf.sqrt(tf.constant(np.ones((100, 1, 1), np.float32)))
        y = tf.cast(on_host(tf.exp(x, name="a")), tf.float32) * weight
    first, second = clusters_of(graph, [x], [y]).clusters
    assert [node.name for node in first.nodes] == ["a"]
    assert roles(second) == {"host": Role.DATA, "v": Role.VARIABLE}


def test_a_write_separates_the_reads_around_it():
    with building() as graph:
        variable = tf.Variable(1.0, name="v")
        before = raw.ReadVariableOp(resource=variable.handle, dtype=tf.float32, name="before")
        with tf.control_dependencies([before]):
            write = variable.assign(2.0, read_value=False)
        with tf.control_dependencies([write]):
            later = raw.ReadVariableOp(resource=variable.handle, dtype=tf.float32, name="later")
        y = tf.add(before, later, name="y")
    clustering = clusters_of(graph, [], [y])
    assert members(clustering) == [["before"], ["later", "y"]]
    assert [roles(cluster)["v"] for cluster in clustering.clusters] == [Role.VARIABLE] * 2


def test_a_handle_or_constant_that_waits_forces_no_split():
    with building() as graph:
        x = placeholder("x")
        with tf.control_dependencies([tf.exp(x, name="a")]):
            handle, two = raw.VarHandleOp(dtype=tf.float32, shape=(), name="v"), tf.constant(2.0)
        y = tf.multiply(raw.ReadVariableOp(resource=handle, dtype=tf.float32, name="read"), two, name="y")
    assert members(clusters_of(graph, [x], [y])) == [["a", "read", "y"]]


def test_sizes_from_shapes_and_constants_are_computed_inside():
    with building() as graph:
        x = placeholder("x", (None, 4))
        y = tf.reshape(x, [tf.cast(tf.cast(tf.shape(tf.exp(x))[0], tf.float32) * 2, tf.int32), -1])
    (cluster,) = clusters_of(graph, [x], [y]).clusters
    assert roles(cluster) == {"x": Role.DATA}


def test_fed_sizes_axes_and_float_limits_enter_by_value():
    with building() as graph:
        x, limit = placeholder("x", None), placeholder("limit", ())
        rows, axis, both = (placeholder(name, (), tf.int32) for name in ("rows", "axis", "both"))
        fetches = [tf.reshape(x, [rows * 2, both]), tf.reduce_sum(x, [axis, both]), tf.range(0.0, limit)]
    (cluster,) = clusters_of(graph, [x, limit, rows, axis, both], fetches).clusters
    assert roles(cluster) == {
        "x": Role.DATA,
        "rows": Role.SIZES,
        "axis": Role.STATIC,
        "both": Role.STATIC,
        "limit": Role.STATIC,
    }


def test_a_size_from_data_crosses_as_late_as_it_can_and_siblings_do_not_undo_the_split():
    with building() as graph:
        lengths = placeholder("lengths", (None,), tf.int32)
        limit = tf.add(tf.reduce_max(lengths, 0, name="longest"), 1, name="limit")
        steps = tf.range(limit, name="steps")
        sibling = tf.negative(lengths, name="sibling")
        y = tf.add(steps, sibling, name="y")
    clustering = clusters_of(graph, [lengths], [y])
    assert members(clustering) == [["limit", "longest", "sibling"], ["steps", "y"]]
    assert roles(clustering.clusters[1]) == {"limit": Role.SIZES, "sibling": Role.DATA}
    assert refusals(clustering) == [(Rule.SIZE_DEPENDS_ON_DATA, ["longest", "limit", "steps"])]


def test_a_size_that_has_crossed_combines_with_later_shapes():
    with building() as graph:
        x = placeholder("x", (None,))
        count = tf.cast(tf.reduce_sum(x), tf.int32, name="count")
        y = tf.zeros([count, tf.shape(tf.range(count))[0]])
    _, second = clusters_of(graph, [x], [y]).clusters
    assert roles(second) == {"count": Role.SIZES}


def test_a_size_from_a_variable_is_read_in_an_earlier_cluster():
    with building() as graph:
        y = tf.range(tf.Variable(3, name="v") + 1)
    first, second = clusters_of(graph, [], [y]).clusters
    assert roles(first) == {"v": Role.VARIABLE}
    assert list(roles(second).values()) == [Role.SIZES]


@pytest.mark.parametrize(("length", "count"), [(2, 1), (1000, 2), (None, 2)])
def test_only_a_short_tensor_enters_as_sizes_to_be_picked_from(length, count):
    with building() as graph:
        sizes = placeholder("sizes", (length,), tf.int32)
        y = tf.range(sizes[0])
    assert len(clusters_of(graph, [sizes], [y]).clusters) == count


def test_the_minimum_size_counts_nodes_that_compute():
    with building() as graph:
        x = placeholder("x")
        y = tf.identity(tf.exp(tf.add(x, 1, name="a"), name="b"), name="c")
    assert members(clusters_of(graph, [x], [y], min_size=2)) == [["a", "b", "c"]]
    clustering = clusters_of(graph, [x], [y], min_size=3)
    assert not clustering.clusters
    assert refusals(clustering) == [(Rule.TOO_SMALL, ["a", "b", "c"])]


def test_a_lone_identity_is_a_cluster_and_a_lone_no_op_is_not():
    with building() as graph:
        x = placeholder("x")
        y, nothing = tf.identity(x, name="y"), tf.no_op()
    assert members(clusters_of(graph, [x], [y])) == [["y"]]
    assert not clusters_of(graph, [], [], [nothing]).clusters
