"""Seeded graphs that mix all that clustering minds: host ops, shapes, slices, variables, branches and loops."""

import contextlib
import random

import numpy as np

from tests.reference import tf

v1 = tf.compat.v1
SHAPE = (2, 3)
FEEDS = {"x:0": np.linspace(-1, 1, 6, dtype=np.float32).reshape(SHAPE), "p:0": True, "start:0": [0, 1]}


class RandomGraph:
    """Every value has the shape `SHAPE`. Accesses to a variable are ordered, so the results are determined."""

    def __init__(self, seed, steps=30, devices=()):
        self._random = random.Random(seed)
        self._devices = devices
        self._accesses = {}
        with tf.Graph().as_default() as self.graph:
            self._choice = v1.placeholder(tf.bool, (), "p")
            self._start = v1.placeholder(tf.int32, (2,), "start")
            self._constants = [tf.constant(0.5), tf.constant(np.full(SHAPE, 0.25, np.float32))]
            self._variables = [v1.Variable(np.full(SHAPE, 0.1 * i, np.float32), use_resource=True) for i in range(3)]
            self.initialiser = v1.global_variables_initializer().name
            values = self._grow([v1.placeholder(tf.float32, None, "x")], steps, depth=0)
            self.fetches = [value.name for value in values[1:] if not value.consumers()] or [values[-1].name]
            self.target = tf.group(*self._accesses.values()).name

    def _grow(self, values, steps, depth):
        values = list(values)
        for _ in range(steps):
            a, b = self._random.choice(values[-4:]), self._random.choice(values)
            with tf.device(self._random.choice(self._devices) if self._devices and not depth else ""):
                values.append(self._step(a, b, depth))
        return values

    def _step(self, a, b, depth):
        constant = self._random.choice(self._constants)
        steps = [
            lambda: tf.tanh(a),
            lambda: tf.sin(tf.tanh(a + b)),
            lambda: tf.tanh(a * b),
            lambda: a - b * 0.5,
            lambda: a * constant,
            lambda: tf.debugging.check_numerics(a, "host"),
            lambda: tf.identity(a),
            lambda: tf.raw_ops.Reshape(tensor=a, shape=tf.raw_ops.Shape(input=b) * 1),
            lambda: tf.raw_ops.Reshape(tensor=a, shape=tf.raw_ops.ShapeN(input=[a, b])[1]),
            lambda: a / tf.cast(tf.raw_ops.Size(input=b), tf.float32),
            lambda: tf.fill(tf.raw_ops.Shape(input=a), 0.5),
            lambda: a + tf.reduce_mean(tf.slice(b, self._start, self._random.choice([[-1, 2], [1, 1], [-1, -1]]))),
            lambda: self._after(b, lambda: tf.cos(a)),
        ]
        if depth == 0:
            steps += [lambda: self._access(a)] * 3
        if depth < 2:
            steps += [lambda: self._branch(a, b, depth + 1), lambda: self._loop(a, b, depth + 1)]
        return self._random.choice(steps)()

    def _after(self, earlier, build):
        with tf.control_dependencies([earlier]):
            return build()

    def _access(self, value):
        number = self._random.randrange(len(self._variables))
        handle = self._variables[number].handle
        write = self._random.choice([None, tf.raw_ops.AssignVariableOp, tf.raw_ops.AssignAddVariableOp])
        with tf.control_dependencies([self._accesses[number]] if number in self._accesses else []):
            waits = [write(resource=handle, value=tf.reshape(value, SHAPE))] if write else []
            with tf.control_dependencies(waits):
                self._accesses[number] = tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)
        return self._accesses[number] + value

    def _branch(self, a, b, depth):
        choice = self._choice if self._random.random() < 0.5 else tf.reduce_sum(b) > 0.123
        return v1.cond(choice, lambda: self._grow([a, b], 4, depth)[-1], lambda: self._grow([b], 3, depth)[-1])

    def _loop(self, a, b, depth):
        def body(count, value):
            return count + 1, tf.tanh(self._grow([b, value], 4, depth)[-1])

        invariants = [tf.TensorShape(()), tf.TensorShape(None)]
        return v1.while_loop(lambda count, _: count < 2, body, [0, a], invariants)[1]


def runs(seeds=range(12)):
    """For `watch.dump`: half with the loops and branches of TensorFlow 1, and half with those of TensorFlow 2."""
    from tests.cluster.xla.watch import session

    for seed in seeds:
        yield f"random_{seed}"
        (v1.enable_control_flow_v2 if seed % 2 else v1.disable_control_flow_v2)()
        case = RandomGraph(seed, devices=("/cpu:0", "/cpu:0", "/cpu:1") if seed % 3 == 2 else ())
        # A rewritten slice puts nodes on the first CPU, and TensorFlow then fails to launch a cluster on the second.
        with session(case.graph) as running, contextlib.suppress(*[tf.errors.InternalError] * (seed % 3 == 2)):
            running.run(case.initialiser)
            running.run([case.fetches, case.target], FEEDS)
