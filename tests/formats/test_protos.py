"""Our table of schemas against TensorFlow's own descriptors."""

import pytest

from graphweld.formats.protos import message_class
from tests.reference import tf


def paired_messages(ours, theirs):
    pending, seen = [(ours, theirs)], set()
    while pending:
        pair = pending.pop()
        if pair not in seen:
            seen.add(pair)
            yield pair
            fields = [field for field in pair[0].fields if field.message_type]
            pending += [(field.message_type, pair[1].fields_by_name[field.name].message_type) for field in fields]


def layout(message):
    return {(field.name, field.number, field.type, field.is_repeated) for field in message.fields}


def test_the_graph_schema_is_complete():
    ours = message_class("GraphDef", for_text=True).DESCRIPTOR
    for mine, theirs in paired_messages(ours, tf.compat.v1.GraphDef.DESCRIPTOR):
        assert layout(mine) == layout(theirs)
        for field in (field for field in theirs.fields if field.enum_type):
            assert set(field.enum_type.values_by_name) <= set(mine.fields_by_name[field.name].enum_type.values_by_name)


@pytest.mark.parametrize("name", ["SavedModel", "BundleEntry"])
def test_the_other_schemas_are_subsets(name):
    from tensorflow.core.protobuf import saved_model_pb2, tensor_bundle_pb2

    reference = {"SavedModel": saved_model_pb2.SavedModel, "BundleEntry": tensor_bundle_pb2.BundleEntryProto}[name]
    for mine, theirs in paired_messages(message_class(name, for_text=True).DESCRIPTOR, reference.DESCRIPTOR):
        assert layout(mine) <= layout(theirs)


def test_dtypes_have_tensorflows_numbers():
    ours = message_class("Tensor", for_text=True).DESCRIPTOR.fields_by_name["dtype"].enum_type
    for value in tf.compat.v1.AttrValue.DESCRIPTOR.fields_by_name["type"].enum_type.values:
        assert ours.values_by_name[value.name].number == value.number
