"""Loops and branches through the printer, parser, verifier, rewriter and interpreter."""

from dataclasses import replace
from textwrap import dedent

import numpy as np
import pytest

from graphweld.core import dtypes
from graphweld.core.dim import Symbol
from graphweld.core.errors import InvalidArgumentError, ModelFormatError
from graphweld.prim import Builder, simplify
from graphweld.prim.interpreter import interpret
from graphweld.prim.parser import parse_program
from graphweld.prim.printer import format_program
from graphweld.prim.verifier import MalformedProgramError, symbols_of, verify
from tests.prim.goldens import check_pass

N = Symbol("n")

DOUBLING = """\
    func(%x: i32[], %limit: i32[]):
      %0 = while %x as %1 from "loop"
        condition:
          %2 = lt %1, %limit
          return %2
        body:
          %3 = add %1, %1
          return %3
      %4 = result %0 index=0
      return %4
"""


def collatz():
    """Counts the steps from a number down to one, `n` for each; fails on an odd number above 100."""
    b = Builder()

    def step(values):
        x, count = values

        def odd():
            b.check(x <= 100, "{} is too large", x)
            return [3 * x + 1]

        return [*b.if_(b.eq(x & 1, 1), odd, lambda: [x / 2]), count + N.dim]

    initial = [b.param(dtypes.int32, []), b.const(0, dtypes.int32)]
    return b.program([b.while_(lambda values: values[0] > 1, step, initial)[1]])


def test_a_loop_reads_back_and_runs():
    program = parse_program(DOUBLING)
    assert format_program(program, ["x", "limit"]) == dedent(DOUBLING)
    assert interpret(program, [np.int32(3), np.int32(20)]) == [24]
    assert interpret(program, [np.int32(30), np.int32(20)]) == [30]


@pytest.mark.parametrize("change", [lambda x: x, simplify.simplify, lambda x: parse_program(format_program(x))])
def test_a_branch_in_a_loop_keeps_its_meaning_and_its_check(change):
    program = change(collatz())
    verify(program)
    assert format_program(program) == format_program(collatz())
    assert symbols_of(program) == [N]
    assert interpret(program, [np.int32(6)], {N: 10}) == [80]
    assert interpret(program, [np.int32(128)], {N: 1}) == [7]
    with pytest.raises(InvalidArgumentError, match="101 is too large"):
        interpret(program, [np.int32(202)], {N: 1})


def test_rules_reach_into_branches():
    check_pass(
        simplify.remove_unit_factor,
        before="""
            func(%c: bool[], %x: f32[]):
              %0 = if %c
                then:
                  %1 = const f32[] [1.0]
                  %2 = mul %x, %1
                  return %2
                otherwise:
                  %3 = neg %x
                  return %3
              %4 = result %0 index=0
              return %4
        """,
        after="""
            func(%c: bool[], %x: f32[]):
              %0 = if %c
                then:
                  return %x
                otherwise:
                  %1 = neg %x
                  return %1
              %2 = result %0 index=0
              return %2
        """,
    )


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("return %4", "return %3", "line 10: expected a value defined earlier"),
        ("add %1, %1", "lt %1, %1", "keeps the types of its values"),
        ("result %0 index=0", "not %0", "uses a loop or branch as an operand"),
        ("return %4", "return %0", "a loop or branch is used as a result"),
    ],
)
def test_a_malformed_loop_is_rejected(old, new, complaint):
    with pytest.raises(ModelFormatError, match=complaint):
        parse_program(DOUBLING.replace(old, new))


def test_the_verifier_finds_a_lost_check_and_a_lost_capture():
    with pytest.raises(MalformedProgramError, match="not among the program's checks"):
        verify(replace(collatz(), checks=()))
    program = parse_program(DOUBLING)
    (result,) = program.results
    loop = replace(result.inputs[0], inputs=program.params[:1])
    with pytest.raises(MalformedProgramError, match="captures a value that is not among its operands"):
        verify(replace(program, results=(replace(result, inputs=(loop,)),)))
