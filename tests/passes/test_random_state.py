"""Random state made explicit. `ops/test_random_streams.py` compares the streams with TensorFlow's."""

from graphweld.ops.families.state import INITIAL_VALUE
from graphweld.passes.bodies import bodies_of
from graphweld.passes.random_state import make_random_state_explicit
from tests.passes.graphs import assert_listing, building, extracted, only, ops_of, placeholder, raw
from tests.reference import tf

PASSES = (make_random_state_explicit,)


def test_a_random_op_becomes_a_variable_an_update_and_a_pure_op():
    with building() as graph:
        fed = [
            placeholder("shape", (1,), tf.int32),
            placeholder("low", (), tf.int32),
            placeholder("high", (), tf.int32),
        ]
        draw = raw.RandomUniformInt(shape=fed[0], minval=fed[1], maxval=fed[2], seed=-1, seed2=5, name="r")
    function = extracted(graph, fed, [draw], passes=PASSES)
    assert_listing(
        function,
        """
        r/state = VarHandleOp
        r/skip = _ResourceSkipRandom r/state shape
        r = _DrawRandom r/skip shape low high
        return r
        """,
    )
    assert function.body["r/state"].attr(INITIAL_VALUE).array().tolist() == [0, 5, 2**64 - 1]


def test_equally_named_nodes_of_two_bodies_have_their_own_state_in_every_plan():
    def draw():
        return raw.RandomUniform(shape=[2], dtype=tf.float32, seed=1, name="r")

    with building() as graph:
        flag = placeholder("flag", (), tf.bool)
        chosen = tf.cond(flag, draw, draw)

    def names():
        bodies = bodies_of(only(extracted(graph, [flag], [chosen], passes=PASSES), "If"))
        return [only(body, "VarHandleOp").attr("shared_name") for body in bodies]

    assert len(set(names())) == 2
    assert names() == names()


def test_a_truncated_normal_keeps_its_kernel():
    with building() as graph:
        draw = raw.TruncatedNormal(shape=[2], dtype=tf.float32)
    assert ops_of(extracted(graph, [], [draw], passes=PASSES)) == ["Const", "TruncatedNormal"]
