"""Seeded random graphs keep TensorFlow's results through marking, encapsulation and launch, under both policies."""

import os
import random

import numpy as np
import pytest

import graphweld as gw
from graphweld.cluster.launch_calls import encapsulate_clusters
from graphweld.cluster.launch_ops import build_launch_ops
from graphweld.cluster.native_marks import mark_native
from graphweld.cluster.selection import select
from graphweld.cluster.xla import XlaFlags, auto_cluster
from graphweld.formats import parse_graph, write_graph
from graphweld.graph import verify
from tests.models import noise, placeholder
from tests.reference import session, tf

v1 = tf.compat.v1
SEEDS = range(6 * int(os.environ.get("GRAPHWELD_TEST_EFFORT", "1")))
VARIABLES = ("u", "v", "legacy")


class Program:
    """Vectors of four floats that stay small. The accesses to each variable are ordered, so there is one answer."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.flag = placeholder("flag", [], tf.bool)
        self.shape = placeholder("shape", [2], tf.int32)
        self.variables = [v1.Variable(noise(4, seed=i), name=n, use_resource=i < 2) for i, n in enumerate(VARIABLES)]
        self.latest = {}
        values = self.block([placeholder("x", [4]), placeholder("w", [None])], 24, depth=0)
        with tf.control_dependencies(list(self.latest.values())):
            self.fetches = sorted({tf.identity(values[-1]).name, *(x.name for x in self.random.sample(values[2:], 3))})

    def block(self, values, length, depth):
        values = list(values)
        for _ in range(length):
            values.append(self.step(values, depth))
        return values

    def step(self, values, depth):
        a, b = self.random.choice(values[-3:]), self.random.choice(values)
        kinds = ["unary"] * 4 + ["binary"] * 4 + ["host", "ordered", "reshape", "constant"]
        kinds += ["cond", "cond", "loop"] * (depth < 2) + ["variable"] * 4 * (depth == 0)
        match self.random.choice(kinds):
            case "unary":
                return self.random.choice([tf.tanh, tf.sin, tf.negative, tf.identity])(a)
            case "binary":
                return tf.tanh(self.random.choice([tf.add, tf.multiply, tf.maximum])(a, b))
            case "host":
                return tf.math.real(tf.complex(tf.debugging.check_numerics(a, ""), b))
            case "ordered":
                with tf.control_dependencies([tf.identity(b)]):
                    return a * 0.5
            case "reshape":
                return tf.reshape(tf.transpose(tf.reshape(a, self.shape)), [4])
            case "constant":
                return a + tf.constant(0.25)
            case "cond":
                predicate = self.flag if self.random.random() < 0.5 else tf.reduce_sum(a) > 0.123
                return tf.cond(predicate, *[lambda: self.block([a, b], 4, depth + 1)[-1]] * 2)
            case "loop":

                def body(i, x):
                    return i + 1, tf.reshape(self.block([b, x], 4, depth + 1)[-1], [4])

                return tf.while_loop(lambda i, _: i < 2, body, [0, tf.reshape(a, [4])])[1]
        return self.access(self.random.randrange(len(VARIABLES)), a)

    def access(self, index, x):
        variable = self.variables[index]
        with tf.control_dependencies([self.latest[index]] if index in self.latest else []):
            update = self.random.choice([None, v1.assign, v1.assign_add, v1.assign_sub])
            waits = [update(variable, tf.tanh(x))] if update else []
            with tf.control_dependencies(waits):
                self.latest[index] = tf.sin(variable.read_value() + x)
        return self.latest[index]


def build(seed):
    """Most graphs have `Switch` and `Merge`, and every third has `If` and `While`."""
    if seed % 3:
        v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            return graph, Program(seed), v1.global_variables_initializer()
    finally:
        v1.enable_control_flow_v2()


def feeds_of(call):
    """The second and third calls share a new signature, so a lazy launch falls back and then compiles."""
    shape = [4, 1] if call else [2, 2]
    return {"flag:0": call % 2 == 0, "shape:0": shape, "w:0": noise(4, seed=call), "x:0": noise(4, seed=call + 9)}


@pytest.mark.parametrize("policy", ["xla", "native"])
@pytest.mark.parametrize("seed", SEEDS)
def test_results_survive_every_stage(tmp_path, seed, policy):
    original, program, initialiser = build(seed)
    with session(original) as reference:
        reference.run(initialiser)
        initial = reference.run(program.variables)
        expected = [reference.run(program.fetches, feeds_of(call)) for call in range(3)]
        final = reference.run(program.variables)

    graph = parse_graph(original.as_graph_def().SerializeToString())
    graph = select(graph, list(map(graph.tensor, feeds_of(0))), list(map(graph.tensor, program.fetches)), [])
    results = [node.name for node in graph if node.op == "_Retval"]
    args = {list(feeds_of(0))[node.attr("index")]: node.name for node in graph if node.op == "_Arg"}

    def check(jit):
        verify(graph)
        write_graph(graph, tmp_path / "graph.pb")
        model = gw.load(tmp_path / "graph.pb", jit=jit, threads=1)
        used = [index for index, name in enumerate(VARIABLES) if name in graph]
        for index in used:
            model.variables[VARIABLES[index]] = initial[index]
        for call, wanted in enumerate(expected):
            got = model.run(results, {arg: feeds_of(call)[name] for name, arg in args.items()})
            np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-5)
        for index in used:
            np.testing.assert_allclose(model.variables[VARIABLES[index]], final[index], rtol=0, atol=1e-5)
        return model

    if policy == "xla":
        auto_cluster(graph, XlaFlags(min_cluster_size=2))
    else:
        mark_native(graph)
    check("off")
    encapsulate_clusters(graph, allows_constant_resources=policy == "native")
    check("off")
    build_launch_ops(graph, lazy=seed % 4 != 0)
    assert check("auto").stats.compilations
