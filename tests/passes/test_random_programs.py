"""Seeded random programs of updates, aliases, calls and decided branches, compared with TensorFlow."""

import random

import pytest

from tests.passes.graphs import assert_runs_as_tensorflow, building, placeholder, raw, reference_variable, tf, v1


class Program:
    """Each step waits for the one before it, in one of several ways, so that the answer is determined."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.x = placeholder("x", ())
        self.references = [reference_variable("old", 1.0) for _ in range(2)]
        self.resources = [tf.Variable(2.0) for _ in range(2)]

    def sequence(self, value, length, depth=0):
        steps = [self.compute, self.read, self.update, self.call, self.constant]
        for _ in range(length):
            step = self.random.choice(steps + [self.branch] * (depth < 2))
            with tf.control_dependencies([self.random.choice([value, tf.identity(value), tf.group(value)])]):
                value = step(value, depth)
        return value

    def compute(self, value, depth):
        return tf.sin(self.random.choice([tf.identity, tf.stop_gradient, lambda x: x + self.x])(value))

    def constant(self, value, depth):
        return tf.cast(raw.Size(input=value), tf.float32) * self.random.choice([0.5, 2.0])

    def read(self, value, depth):
        return value + self.random.choice(self.references + self.resources)

    def update(self, value, depth):
        updated = v1.assign_add(self.random.choice(self.references + self.resources), tf.cos(value))
        if self.random.random() < 0.5:
            return updated * 0.5
        with tf.control_dependencies([updated]):
            return value * 0.5

    def call(self, value, depth):
        variable, returns_argument = self.random.choice(self.resources), self.random.random() < 0.5

        def body(argument):
            variable.assign(variable * 0.5 + 1)
            return argument if returns_argument else argument + variable

        return tf.function(body, autograph=False)(value)

    def branch(self, value, depth):
        predicate = v1.placeholder_with_default(self.random.random() < 0.5, ())
        return v1.cond(predicate, *[lambda: self.sequence(value * 1, 2, depth + 1)] * 2)


@pytest.mark.parametrize("seed", range(30))
def test_the_passes_keep_the_answer(tmp_path, seed):
    with building(old_control_flow=True) as graph:
        program = Program(seed)
        y = program.sequence(program.x * 1, 8)
        with tf.control_dependencies([y]):
            state = [variable * 1 for variable in program.references + program.resources]
        setup = [v1.global_variables_initializer()]
    assert_runs_as_tensorflow(tmp_path, graph, {program.x: 0.3}, [y, *state], setup=setup, calls=2)
