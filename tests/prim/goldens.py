"""Tests of rewrites as text in, text out."""

import re
from textwrap import dedent

import numpy as np

from graphweld.core.dim import evaluate
from graphweld.prim.interpreter import interpret
from graphweld.prim.parser import parse_program
from graphweld.prim.printer import format_program
from graphweld.prim.rewrite import Rule, rewrite
from graphweld.prim.verifier import symbols_of, verify


def printed_like(program, source):
    """The program's text, with the parameter names that `source` uses."""
    return format_program(program, re.findall(r"%(\w+):", source))


def check_pass(rules, before, after, *, rtol=0.0):
    """The rules turn `before` into `after`, and both give the same answers: exactly, unless `rtol` is given."""
    original = parse_program(before)
    rewritten = rewrite(original, [rules] if isinstance(rules, Rule) else rules)
    verify(rewritten)
    assert printed_like(rewritten, before) == dedent(after).strip() + "\n"
    for seed in range(3):
        rng = np.random.default_rng(seed)
        sizes = {symbol: symbol.bounds[0] + seed * (place + 1) for place, symbol in enumerate(symbols_of(original))}
        arguments = [_draw(rng, x.dtype, [evaluate(dim, sizes) for dim in x.shape]) for x in original.params]
        pairs = zip(interpret(rewritten, arguments, sizes), interpret(original, arguments, sizes), strict=True)
        for found, expected in pairs:
            if rtol:
                scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
                np.testing.assert_allclose(found, expected, rtol=0, atol=rtol * scale, strict=True)
            else:
                np.testing.assert_array_equal(found, expected, strict=True)


def check_unchanged(rules, text):
    check_pass(rules, text, text)


def _draw(rng, dtype, shape):
    drawn = rng.standard_normal(shape) if dtype.is_float else rng.integers(0, 2 if dtype.kind == "bool" else 9, shape)
    return np.asarray(drawn).astype(dtype.numpy)
