"""Which loops, branches and lists are clustered, and the reasons for the others."""

import pytest

from graphweld.cluster import Role, Rule
from graphweld.passes.infer import infer_shapes
from tests.cluster.checks import clustered
from tests.passes.graphs import building, extracted, placeholder, raw, tf


def clusters_of(graph, feeds, fetches):
    return clustered(extracted(graph, feeds, fetches, (), [infer_shapes]))


def reasons(clustering):
    return {x.nodes[0].name: (x.rule, [node.name.rpartition("/")[2] for node in x.path]) for x in clustering.refusals}


def loop(step, x, name="loop"):
    invariants = [tf.TensorShape([]), tf.TensorShape(None)]
    return tf.while_loop(lambda i, _: i < 3, lambda i, y: [i + 1, step(i, y)], [0, x], invariants, name=name)[1]


def on_host(x):
    return tf.cast(raw.Multinomial(logits=x, num_samples=2, name="host"), tf.float32)


def listed(x, name="make"):
    return raw.TensorListFromTensor(tensor=x, element_shape=-1, name=name)


def item(items, index, name):
    return raw.TensorListGetItem(input_handle=items, index=index, element_shape=-1, element_dtype=tf.float32, name=name)


@pytest.mark.parametrize(
    ("step", "witness"),
    [
        (lambda i, y: on_host(y), ["host"]),
        (lambda i, y: tf.cond(i > 0, lambda: on_host(y), lambda: y, name="choice"), ["choice", "host"]),
        (lambda i, y: y + tf.reduce_sum(tf.fill([i], 1.0, name="fill")), ["fill"]),
        (lambda i, y: y + tf.reduce_sum(tf.fill([loop(lambda _, n: n + 1, 0, "count")], 1.0, name="fill")), ["fill"]),
        (lambda i, y: tf.identity(tf.concat([y, y], 0, name="longer")), ["longer"]),
        (lambda i, y: y + tf.reduce_sum(tf.strided_slice(y, [0], [i], name="prefix")), ["prefix"]),
    ],
)
def test_a_refused_loop_names_the_node_inside(step, witness):
    with building() as graph:
        x = placeholder("x", (2, 2))
        y = loop(step, x)
    assert reasons(clusters_of(graph, [x], [y]))["loop"] == (Rule.BODY, ["loop", *witness])


def test_what_a_body_needs_is_needed_of_the_loop():
    with building() as graph:
        x, size, axis, at = placeholder("x"), *(placeholder(name, (), tf.int32) for name in ("size", "axis", "at"))
        y = loop(lambda i, y: loop(lambda j, z: z + tf.reduce_sum(tf.ones([size]), axis) + x[at], y), x)
    (cluster,) = clusters_of(graph, [x, size, axis, at], [y]).clusters
    roles = {entry.source.node.name: entry.role for entry in cluster.inputs}
    assert roles == {"x": Role.DATA, "size": Role.SIZES, "axis": Role.STATIC, "at": Role.DATA}


def test_a_size_that_a_loop_computes_starts_another_cluster():
    with building() as graph:
        y = tf.range(loop(lambda i, n: n + i, 0))
    assert len(clusters_of(graph, [], [y]).clusters) == 2


def test_the_length_of_a_list_is_a_shape():
    with building() as graph:
        x = placeholder("x", (None,))
        y = tf.range(raw.TensorListLength(input_handle=listed(tf.exp(x))))
    clustering = clusters_of(graph, [x], [y])
    assert (len(clustering.clusters), clustering.refusals) == (1, [])


def test_a_list_is_made_in_the_cluster_that_uses_it():
    with building() as graph:
        x = placeholder("x", (2, 2))
        y = item(listed(x), tf.cast(on_host(tf.exp(x))[0, 0], tf.int32), "get")
    _, second = clusters_of(graph, [x], [y]).clusters
    assert {"make", "get"} <= {node.name for node in second.nodes}


def test_only_the_list_that_a_host_node_splits_is_given_up():
    with building() as graph:
        x = placeholder("x", (2, 2, 2))
        split = listed(x)
        index = tf.cast(on_host(item(split, 0, "first"))[0, 0], tf.int32)
        y = item(split, index, "second") + item(listed(-x, "other"), index, "third")
    found = reasons(clusters_of(graph, [x], [y]))
    assert {name for name in found if found[name][0] is Rule.LIST_LEAVES_CLUSTER} == {"make", "first", "second"}


def test_a_list_that_a_host_node_reads_stays_on_the_host():
    with building() as graph:
        x = placeholder("x")
        y = item(raw.TensorListResize(input_handle=listed(x), size=3, name="resize"), 0, "get")
    assert reasons(clusters_of(graph, [x], [y])) == {
        "make": (Rule.LIST_LEAVES_CLUSTER, ["make", "resize"]),
        "resize": (Rule.HOST_KERNEL, []),
        "get": (Rule.LIST_LEAVES_CLUSTER, ["get", "resize"]),
    }


def test_loops_nest_to_a_bounded_depth():
    def nest(x, depth):
        return tf.cond(x > depth, lambda: nest(x, depth - 1), lambda: x, name="choice") if depth else x

    with building() as graph:
        x = placeholder("x", ())
        y = nest(x, 18)
    assert reasons(clusters_of(graph, [x], [y]))["choice"][0] is Rule.BODY
