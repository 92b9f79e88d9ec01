import warnings

import numpy as np
import pytest

import graphweld as gw
from tests.models import Frozen, assert_close, named, noise, placeholder, tf

DTYPES = [tf.float32, tf.float64, tf.int32, tf.uint8, tf.bool, tf.string]
VALUES = [
    3,
    -1,
    300,
    2**24 + 1,
    2**40,
    2**70,
    True,
    2.75,
    [1, 300],
    [[1.5, -0.5]],
    [[1], [2, 3]],
    [],
    np.arange(3.0)[::-1],
    np.arange(3, dtype=">i4"),
    np.float16(2),
    np.array([1 + 2j]),
    "3",
    "caf\u00e9",
    b"a\0",
    [b"\xff", "b"],
    np.array(["ab", "c"]),
    np.array([b"ab"]),
    np.array([1, 2], object),
    {"a": 1},
]


@pytest.fixture(scope="module")
def identities(tmp_path_factory):
    def build():
        for dtype in DTYPES:
            named(f"{dtype.name}_out", placeholder(dtype.name, None, dtype))

    return Frozen(tmp_path_factory.mktemp("identities"), build)


@pytest.mark.parametrize("dtype", [dtype.name for dtype in DTYPES])
def test_feeds_are_converted_or_refused_as_by_tensorflow(identities, dtype):
    model = identities.load("off")
    for value in VALUES:
        request = [f"{dtype}_out:0"], {f"{dtype}:0": value}
        with warnings.catch_warnings(action="ignore"):
            try:
                (expected,) = identities.expected(*request)
            except (TypeError, ValueError, OverflowError, tf.errors.OpError):
                with pytest.raises(gw.InvalidArgumentError, match=f"must be {dtype}"):
                    print(repr(value), "gave", model.run(*request))
            else:
                assert_close(model.run(*request)[0], expected)


def test_a_feed_may_offer_dlpack_alone(identities):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    x = noise(2, 3)
    assert_close(identities.load("off").run(["float32_out"], {"float32": Foreign(x)})[0], x)


def test_a_warm_call_takes_any_layout_and_converts_other_types(perceptron):
    predict, x = perceptron.load().signatures["serving_default"], noise(4, 32)
    strided = np.repeat(x, 2, axis=1)[:, ::2]
    for value in (x, x, np.asfortranarray(x), strided, x.astype(">f4"), x.astype(float), x.tolist(), tf.constant(x)):
        assert_close(predict(x=value)["y"], perceptron.expected(x))


@pytest.mark.parametrize("jit", ["off", "always"])
def test_keywords_may_come_in_any_order(perceptron, jit):
    combine = perceptron.load(jit=jit).signatures["combine"]
    a, b = np.array([5, 7], np.float32), np.array([1, 2], np.float32)
    for result in (combine(a=a, b=b), combine(b=b, a=a), combine(a=a, b=b)):
        assert {key: value.tolist() for key, value in result.items()} == {"sum": [6, 9], "difference": [4, 5]}


@pytest.mark.parametrize("jit", ["off", "always"])
def test_any_tensor_can_be_fed_or_fetched(frozen, jit):
    def build():
        middle = named("middle", placeholder("x", [2]) * 2)
        named("y", middle + tf.compat.v1.placeholder_with_default(1.0, [], "offset"))
        placeholder("spare", [1])

    graph, x = frozen(build), noise(2)
    model = graph.load(jit)
    for _ in range(2):
        graph.check(model, ["y:0", "middle:0"], {"x:0": x, "spare:0": noise(1)})
        graph.check(model, ["y:0"], {"middle:0": x, "offset:0": np.array(5, np.float32)})
        graph.check(model, ["middle:0", "y:0"], {"x:0": x})


def test_signatures_describe_themselves(perceptron):
    signatures = perceptron.load(jit="off").signatures
    assert sorted(signatures) == ["combine", "serving_default"]
    assert signatures.get("absent") is None
    x = signatures["serving_default"].inputs["x"]
    assert (x.dtype.numpy, x.shape.dims) == (np.float32, (None, 32))
    assert "(x: float32[?,32]) -> (y: float32[?,4])" in repr(signatures["serving_default"])
