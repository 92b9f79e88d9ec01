"""Every case against TensorFlow: interpreted, lowered with symbolic sizes, and compiled."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from graphweld import ops
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.guards import UndecidableError
from tests.ops import harness
from tests.ops.cases import all_cases
from tests.ops.tested_elsewhere import TESTED_ELSEWHERE

FAMILIES = all_cases()


def parameters(keep=lambda case: True):
    """Each case under a name such as `shape-Reshape-3`."""
    seen = Counter()
    for family, cases in FAMILIES.items():
        for case in cases:
            seen[case.op] += 1
            marks = [pytest.mark.xfail(reason=case.differs)] if case.differs else []
            if keep(case):
                yield pytest.param(case, id=f"{family}-{case.op}-{seen[case.op]}", marks=marks)


def is_over_primitives(case):
    definition = ops.find_op(case.op)
    return definition is None or not definition.is_host


def is_ordinary(case):
    return case.raises is None and case.differs is None


def compared(case, values):
    return list(values) if case.outputs is None else [values[index] for index in case.outputs]


def check(case, run, names_the_node=True):
    problem = harness.pose(case)
    if case.raises is not None:
        assert problem.expected is None, "TensorFlow accepts this case"
        with pytest.raises(InvalidArgumentError, match=case.raises) as caught:
            run(problem)
        assert harness.NODE in str(caught.value) or not names_the_node
        return
    assert problem.expected is not None, f"TensorFlow refuses this case: {problem.refusal}"
    for actual, expected in zip(compared(case, run(problem)), compared(case, problem.expected), strict=True):
        harness.assert_agrees(actual, expected, case.tolerance)


@pytest.mark.parametrize("case", list(parameters()))
def test_eager(case):
    check(case, harness.run_eagerly)


@pytest.mark.parametrize("case", list(parameters(is_over_primitives)))
def test_symbolic(case):
    check(case, harness.run_symbolically, names_the_node=False)
    if case.raises is None:
        problem = harness.pose(case)
        with suppress(UndecidableError):
            assert compared(case, harness.infer_shapes(problem)) == [x.shape for x in compared(case, problem.expected)]


@pytest.mark.parametrize("case", list(parameters(lambda case: is_over_primitives(case) and is_ordinary(case))))
def test_guards_admit_only_sizes_that_the_program_is_right_for(case):
    for problem, run_program in harness.resized(harness.pose(case)):
        try:
            expected = harness.run_eagerly(problem)
        except InvalidArgumentError:
            with pytest.raises(InvalidArgumentError):
                run_program()
        else:
            for actual, wanted in zip(run_program(), expected, strict=True):
                harness.assert_agrees(actual, wanted, case.tolerance)


@pytest.mark.parametrize("case", list(parameters()))
def test_compiled(case, tmp_path):
    check(case, lambda problem: harness.run_compiled(problem, tmp_path))


def test_every_op_has_a_case():
    covered = {case.op for cases in FAMILIES.values() for case in cases}
    covered.update(*TESTED_ELSEWHERE.values())
    assert [name for name in ops.all_ops() if name not in covered] == []


@pytest.mark.parametrize("file", TESTED_ELSEWHERE)
def test_files_that_cover_other_ops_exist(file):
    assert (Path(__file__).parents[1] / file).is_file()
