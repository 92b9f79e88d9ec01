"""TensorFlow, the general executor and the functionalised graph agree on random programs."""

import pytest

from graphweld.passes.traits import FLOW_OPS
from tests.flow.programs import Program
from tests.flow.running import COMPILED, FUNCTIONALISED, GENERAL, all_ops, assert_agree, converted
from tests.passes.graphs import building


@pytest.mark.parametrize("seed", range(24))
def test_nested_conds_and_loops(tmp_path, seed):
    with building(old_control_flow=True) as graph:
        program = Program(seed, with_state=seed % 4 > 1, with_gradients=seed % 2)
    assert FLOW_OPS.isdisjoint(all_ops(converted(graph, [*program.inputs, program.flag], program.fetches)))
    ways = [GENERAL, FUNCTIONALISED, *([COMPILED] if seed < 8 else [])]
    calls = [program.feeds(call) for call in range(3)]
    assert_agree(tmp_path, graph, program.fetches, calls, setup=[program.initialiser], ways=ways)
