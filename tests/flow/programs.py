"""Random programs of nested TensorFlow 1 conds and loops, with variables and gradients."""

import random

import numpy as np

from tests.reference import tf

v1 = tf.compat.v1


class Program:
    """Builds into the default graph. Every value is a float32[2], and every effect is ordered."""

    def __init__(self, seed, *, with_state, with_gradients):
        self.random = random.Random(seed)
        self.inputs = [v1.placeholder(tf.float32, [2], f"x{i}") for i in range(2)]
        self.flag = v1.placeholder(tf.bool, [], "flag")
        self.variables = [
            v1.Variable([0.5, -0.25], name=f"v{i}", use_resource=self.random.random() < 0.5)
            for i in range(2 * with_state)
        ]
        self.initialiser = v1.global_variables_initializer()
        value = self.block(self.inputs[0], list(self.inputs), [self.flag], depth=3, length=4)
        self.fetches = [value]
        if with_gradients:
            found = tf.gradients(tf.reduce_sum(value * value), self.inputs)
            self.fetches += [gradient for gradient in found if gradient is not None]

    def feeds(self, seed):
        rng = np.random.default_rng(seed)
        return {x.name: rng.standard_normal(2).astype(np.float32) for x in self.inputs} | {"flag:0": bool(seed % 2)}

    def block(self, value, visible, predicates, depth, length=2):
        """Each step takes the value of the one before, which is what orders the effects."""
        visible, predicates = list(visible), list(predicates)
        steps = [self.arithmetic]
        steps += [self.cond, self.cond, self.loop] if depth else []
        steps += [self.update] if self.variables else []
        for _ in range(self.random.randint(1, length)):
            value = self.random.choice(steps)(value, visible, predicates, depth)
            visible.append(value)
        return value

    def arithmetic(self, value, visible, predicates, depth):
        other = self.random.choice(visible)
        return self.random.choice(
            [lambda: tf.sin(value + other), lambda: tf.tanh(value * other) + 0.3, lambda: -value]
        )()

    def update(self, value, visible, predicates, depth):
        variable = self.random.choice(self.variables)
        with tf.control_dependencies([v1.assign_add(variable, tf.stop_gradient(value) * 0.125)]):
            # The sum makes a copy, where a reference would go on to show later updates.
            current = variable.read_value() + 1.0
        return tf.cos(value + tf.stop_gradient(current))

    def cond(self, value, visible, predicates, depth):
        if self.random.random() < 0.6:
            predicates.append(self.random.choice(visible)[self.random.randrange(2)] > 0.1)
        predicate = self.random.choice(predicates)

        def branch():
            result = self.block(value, visible, predicates, depth - 1) if self.random.random() < 0.8 else value
            return result, self.random.choice([lambda: tf.constant([1.0, 2.0]), lambda: self.random.choice(visible)])()

        result, extra = tf.cond(predicate, branch, branch)
        visible.append(extra)
        return result

    def loop(self, value, visible, predicates, depth):
        limit = self.random.choice([0, 1, 2, 3, None])
        if limit is None:
            limit = tf.cast(tf.stop_gradient(tf.abs(value[0])) > 0.5, tf.int32) + 1

        def body(i, carried, other):
            result = self.block(carried, [*visible, carried, other], [*predicates, tf.equal(i, 1)], depth - 1)
            return i + 1, result, self.random.choice([other, carried, visible[0]])

        start = [0, value, self.random.choice(visible)]
        _, result, extra = v1.while_loop(lambda i, *_: i < limit, body, start, parallel_iterations=1)
        visible.append(extra)
        return result
