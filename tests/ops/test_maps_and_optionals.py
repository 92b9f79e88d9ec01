"""Tensor maps and optionals, against TensorFlow's kernels."""

import numpy as np
import pytest

from tests.ops.containers import F32, assert_agrees, assert_refuses, each, hidden, opaque, ramp, raw, tf


def insert(x, key, value):
    return raw.TensorMapInsert(input_handle=x, key=hidden(key), value=hidden(value))


def map_of(*entries):
    x = raw.EmptyTensorMap()
    for key, value in entries:
        x = insert(x, key, value)
    return x


def lookup(x, key, dtype=F32):
    return raw.TensorMapLookup(input_handle=x, key=hidden(key), value_dtype=dtype)


def erase(x, key):
    return raw.TensorMapErase(input_handle=x, key=hidden(key), value_dtype=F32)


def has(x, key):
    return raw.TensorMapHasKey(input_handle=x, key=hidden(key))


def size(x):
    return raw.TensorMapSize(input_handle=x)


def keys(x, dtype=tf.int32):
    return raw.TensorMapStackKeys(input_handle=x, key_dtype=dtype)


def some(*values):
    return opaque(raw.OptionalFromValue(components=[hidden(value) for value in values]))


def value_of(x, *types, shape=None):
    return raw.OptionalGetValue(optional=x, output_types=types, output_shapes=[shape] * len(types))


def versions_stay():
    first = map_of((1, 1.0), (2, ramp(2)))
    second, third = insert(first, 1, 5.0), erase(first, 1)
    return [lookup(first, 1), lookup(second, 1), lookup(third, 2), has(third, 1), *map(size, (first, second, third))]


def sums_of_maps():
    total = raw.AddN(inputs=[map_of((1, 1.0), (2, 2.0)), map_of((2, 5.0), (3, 7.0))])
    return [*(lookup(total, key) for key in (1, 2, 3)), size(raw.ZerosLike(x=total))]


def sums_of_optionals():
    x, none = some(ramp(2), 3), raw.OptionalNone()
    nothing = [
        raw.OptionalHasValue(optional=y) for y in (x, none, raw.AddN(inputs=[none, none]), raw.ZerosLike(x=none))
    ]
    return nothing + [value_of(y, F32, tf.int32) for y in (x, raw.AddN(inputs=[x, x, x]), raw.ZerosLike(x=x))]


ACCEPTED = {
    "versions_stay": versions_stay,
    "keys_have_type_and_shape": lambda: [has(map_of((1, 1.0)), key) for key in (1, [1], np.int64(1), 1.0)],
    "string_keys": lambda: [has(map_of(([b"a", b"bc"], 1.0)), key) for key in ([b"a", b"bc"], [b"ab", b"c"])],
    "stack_keys": lambda: [tf.reduce_sum(2 ** keys(map_of((3, 1.0), (1, 1.0), (3, 2.0)))), keys(map_of(([1, 2], 1.0)))],
    "sums_of_maps": sums_of_maps,
    "sums_of_optionals": sums_of_optionals,
    "optional_string": lambda: value_of(some([b"a"]), tf.string, shape=[None]),
}

REFUSED = {
    "lookup_absent": (r"no key '\[2\]'", lambda: lookup(map_of((1, 1.0)), 2)),
    "lookup_dtype": ("holds float32", lambda: lookup(map_of((1, 1.0)), 1, tf.int32)),
    "erase_absent": ("no key", lambda: erase(map_of(), 2)),
    "keys_of_nothing": ("empty", lambda: keys(map_of())),
    "keys_dtype": ("holds int32", lambda: keys(map_of((1, 1.0)), F32)),
    "keys_ragged": ("shape", lambda: keys(map_of((1, 1.0), ([1], 1.0)))),
    "not_a_map": ("no tensor map", lambda: size(raw.OptionalNone())),
    "not_an_optional": ("no optional", lambda: raw.OptionalHasValue(optional=map_of())),
    "no_value": ("no value", lambda: value_of(raw.OptionalNone(), F32)),
    "value_count": ("holds 1 tensors", lambda: value_of(some(1.0), F32, F32)),
    "value_dtype": ("holds float32", lambda: value_of(some(1.0), tf.int32)),
    "value_shape": ("shape", lambda: value_of(some(1.0), F32, shape=[2])),
    "add_to_none": ("different numbers", lambda: raw.AddN(inputs=[some(1.0), raw.OptionalNone()])),
}


@each(ACCEPTED)
def test_answers(twins, scenario):
    assert_agrees(twins, scenario)


@each(REFUSED)
@pytest.mark.parametrize("jit", ["off"])
def test_refusals(twins, scenario):
    assert_refuses(twins, scenario)
