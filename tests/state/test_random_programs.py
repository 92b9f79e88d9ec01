import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from graphweld.api.loading import open_model
from graphweld.runtime.options import Options
from tests.passes.graphs import building, placeholder
from tests.reference import session, tf
from tests.state.programs import SHAPE, Access, Compound, Writer, blocks

FEEDS = np.array([[1, 2], [6, 3], [11, 4], [0, 0]], np.int32)


def check_program(program, style):
    with building(old_control_flow=style != "functional") as graph:
        writer = Writer(by_reference=style == "references")
        x = placeholder("x", SHAPE, tf.int32)
        initialiser, y, readings = writer.initialiser(), writer.block(program, x), writer.readings()
    with session(graph) as reference:
        reference.run(initialiser)
        expected = [[reference.run(y, {x: feed}), *reference.run(readings)] for feed in FEEDS]
    sign = -1 if writer.by_reference else 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.pb")
        path.write_bytes(graph.as_graph_def().SerializeToString())
        for jit in ("off", "always"):
            model = open_model(path, Options(jit, verify_passes=True))
            model.run([], targets=[initialiser.name])
            for feed, wanted in zip(FEEDS, expected):
                found = model.run([y.name], {x.name: feed})
                found += [sign * model.variables[f"v{i}"] for i in range(len(readings))]
                np.testing.assert_array_equal(found, wanted, err_msg=jit)


@seed(3)
@settings(max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(blocks(least=3), st.sampled_from(["functional", "functional", "switches", "references"]))
def test_compiled_interpreted_and_tensorflow_agree(program, style):
    check_program(program, style)


@pytest.mark.parametrize("kind", ["call", "if", "while"])
@pytest.mark.parametrize("writer, reader", [("twin", "main"), ("twin", "identity"), ("local", "identity")])
def test_a_reference_sees_a_write_through_another_declaration(kind, writer, reader):
    block = (Access("add", 0, writer, 0, None), Access("read", 0, reader, 0, None))
    check_program((Compound(kind, (block, ()), 0, None),), "references")
