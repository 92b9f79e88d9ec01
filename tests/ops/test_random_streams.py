"""Random ops over several calls. Their first calls are among the op cases."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphweld as gw
from graphweld.ops.philox import Generator
from tests.ops.cases import ULP, floats
from tests.ops.graphs import load
from tests.reference import session, tf

raw, v1 = tf.raw_ops, tf.compat.v1
SEEDS = {"seed": 11, "seed2": 22}


@pytest.mark.parametrize(
    ("key", "counter", "block"),
    [  # the known answers that Philox's authors publish
        (0, 0, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        (2**64 - 1, 2**128 - 1, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (0x299F31D0_A4093822, 0x03707344_13198A2E_85A308D3_243F6A88, "d16cfe09 94fdcceb 5001e420 24126ea1"),
    ],
)
def test_philox_known_answers(key, counter, block):
    expected = [int(word, 16) for word in block.split()]
    assert Generator(key, counter).words(4).tolist() == expected
    assert Generator(key, (counter - 5) % 2**128).blocks(np.array([5])).tolist() == [expected]


def test_streams_advance_by_the_size_of_each_call(twins):
    count = v1.placeholder(tf.int32, [])
    draws = [
        *(
            op(shape=[count], dtype=dtype, **SEEDS)
            for op in (raw.RandomUniform, raw.RandomStandardNormal, raw.TruncatedNormal)
            for dtype in (tf.float32, tf.float64)
        ),
        raw.RandomUniformInt(shape=[count], minval=0, maxval=1000, **SEEDS),
        raw.Multinomial(logits=floats(3, 9), num_samples=count, **SEEDS),
    ]
    both = twins()
    for size in (5, 5, 0, 1, 18):
        both.agree(draws, {count: size}, tolerance=ULP)


def test_a_stream_continues_across_fetches_and_equal_nodes_stay_apart(twins):
    first, second = (raw.RandomUniform(shape=[3], dtype=tf.float32, **SEEDS) for _ in range(2))
    doubled = first * 2
    both = twins()
    for fetches in ([first], [doubled], [first, second], [second, doubled]):
        both.agree(fetches)


def test_initialisers_and_dropout(twins):
    v1.set_random_seed(3)
    weights = tf.Variable(tf.random.truncated_normal([4, 5], stddev=0.1))
    dropped = tf.nn.dropout(weights, 0.4)
    both = twins()
    both.agree(targets=[weights.initializer])
    for _ in range(3):
        both.agree([dropped], tolerance=ULP)


def test_unseeded_streams_differ_between_loads(graph, tmp_path):
    raw.RandomUniform(shape=[64], dtype=tf.float32, name="draw")
    first, second = (load(graph, tmp_path).run(["draw:0"])[0] for _ in range(2))
    assert not np.array_equal(first, second)


def test_concurrent_calls_share_out_the_stream(graph, tmp_path):
    draw = raw.RandomUniform(shape=[3], dtype=tf.float32, **SEEDS)
    model = load(graph, tmp_path)
    with ThreadPoolExecutor(4) as pool, session(graph) as running:
        results = pool.map(lambda _: model.run([draw.name])[0].tolist(), range(100))
        assert sorted(results) == sorted(running.run(draw).tolist() for _ in range(100))


def test_an_absurd_size_is_refused_before_allocating(graph, tmp_path):
    raw.RandomUniform(shape=[2**25, 2**25], dtype=tf.float32, name="draw")
    with pytest.raises(gw.ResourceExhaustedError, match="'draw'"):
        load(graph, tmp_path).run(["draw:0"])
