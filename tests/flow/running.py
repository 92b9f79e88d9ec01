"""Running one graph in TensorFlow, on the general executor, and functionalised."""

import numpy as np
import pytest

import graphweld as gw
from graphweld.api.loading import open_model
from graphweld.passes.bodies import nested_bodies
from graphweld.passes.functionalise import functionalise
from graphweld.passes.inline import inline_calls
from graphweld.passes.references import make_reads_explicit
from graphweld.runtime.options import Options
from tests.models import assert_close
from tests.passes.graphs import extracted, raw
from tests.reference import session, tf

GENERAL, FUNCTIONALISED, COMPILED = "general", "functionalised", "compiled"


def load(folder, graph, way=GENERAL):
    path = folder / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    disabled = frozenset({"functionalise"} if way == GENERAL else ())
    jit = "always" if way == COMPILED else "off"
    return open_model(path, Options(jit, verify_passes=True, disabled_passes=disabled))


def assert_agree(folder, graph, fetches, calls, targets=(), *, setup=(), ways=(GENERAL, FUNCTIONALISED, COMPILED)):
    """Make the calls, each a dict of feeds, one after another. Where TensorFlow raises, so must we."""
    fetches, targets, setup = ([getattr(x, "name", x) for x in group] for group in (fetches, targets, setup))
    calls = [{getattr(x, "name", x): value for x, value in feeds.items()} for feeds in calls]
    models = [load(folder, graph, way) for way in ways]
    with session(graph) as reference:
        reference.run(setup)
        for model in models if setup else ():
            model.run([], {}, targets=setup)
        for feeds in calls:
            try:
                expected, _ = reference.run((fetches, targets), feeds)
            except tf.errors.InvalidArgumentError:
                for model in models:
                    with pytest.raises(gw.InvalidArgumentError):
                        model.run(fetches, feeds, targets=targets)
                continue
            for model in models:
                for got, want in zip(model.run(fetches, feeds, targets=targets), expected, strict=True):
                    assert_close(got, want)


def converted(graph, feeds, fetches, targets=()):
    return extracted(graph, feeds, fetches, targets, passes=(inline_calls, make_reads_explicit, functionalise))


def all_ops(function):
    return [node.op.removeprefix("Stateless") for f in (function, *nested_bodies(function)) for node in f.body]


def enter(x, frame="loop", **options):
    return raw.Enter(data=x, frame_name=frame, **options)


def loop_variable(start, frame="loop"):
    """The output of a `Merge` whose back edge `close_loop` adds."""
    entered = enter(start, frame)
    return raw.Merge(inputs=[entered, entered]).output


def close_loop(variable, following):
    variable.op._update_input(1, raw.NextIteration(data=following))


def switch_n(graph, data, index, sides):
    attrs = {
        "T": tf.compat.v1.AttrValue(type=data.dtype.as_datatype_enum),
        "num_outs": tf.compat.v1.AttrValue(i=sides),
    }
    return graph.create_op("_SwitchN", [data, index], name="switch", attrs=attrs).outputs


def floats(*values):
    return np.array(values, np.float32)
