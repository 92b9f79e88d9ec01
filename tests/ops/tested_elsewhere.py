"""Ops that a one-node graph cannot test, under the file (relative to `tests/`) that does."""

TESTED_ELSEWHERE = {}
