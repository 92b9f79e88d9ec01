"""Runs the cases in `filecheck/`, which `// -----` separates.

A case names its `PASSES`, and has either CHECK lines or the `ERROR` that it expects, and perhaps a `WARNING`. Where
TensorFlow has the pass, `TENSORFLOW` names its pipeline, whose result must meet the same expectations.
"""

import re
from contextlib import nullcontext
from pathlib import Path

import pytest
from filecheck.matcher import Matcher
from filecheck.options import Options

import graphweld as gw
from graphweld.toolkit import parse_mlir, run_passes, to_mlir
from tests.reference import tf

CASES = {
    f"{path.stem}-{number}": text
    for path in sorted((Path(__file__).parent / "filecheck").glob("*.mlir"))
    for number, text in enumerate(path.read_text().split("// -----\n"))
}


def directive(text, name):
    found = re.search(f"^// {name}: (.*)$", text, re.MULTILINE)
    return found and found[1]


def assert_checks_hold(text, output, folder):
    (folder / "checks").write_text(text)
    (folder / "output").write_text(output)
    assert Matcher.from_opts(Options(str(folder / "checks"), str(folder / "output"))).run() == 0, output


@pytest.mark.parametrize("name", CASES)
def test_our_passes(name, tmp_path):
    text = CASES[name]
    module, error, warning = parse_mlir(text), directive(text, "ERROR"), directive(text, "WARNING")
    if error:
        with pytest.raises(gw.InvalidArgumentError, match=error):
            run_passes(module, directive(text, "PASSES"))
        return
    with pytest.warns(UserWarning, match=warning) if warning else nullcontext():
        run_passes(module, directive(text, "PASSES"))
    output = to_mlir(module)
    assert_checks_hold(text, output, tmp_path)
    tf.mlir.experimental.run_pass_pipeline(output, "")  # raises unless TensorFlow's verifier accepts it


@pytest.mark.parametrize("name", [name for name, text in CASES.items() if directive(text, "TENSORFLOW")])
def test_tensorflow_meets_the_same_expectations(name, tmp_path):
    text = CASES[name]
    if directive(text, "ERROR"):
        with pytest.raises(tf.errors.OpError, match="resource"):
            tf.mlir.experimental.run_pass_pipeline(text, directive(text, "TENSORFLOW"))
        return
    output = tf.mlir.experimental.run_pass_pipeline(text, directive(text, "TENSORFLOW"))
    # Only the printers differ: xDSL names each result, where MLIR writes `%0:2`.
    assert_checks_hold(text, to_mlir(parse_mlir(output)), tmp_path)


def test_a_check_that_does_not_hold_fails(tmp_path):
    with pytest.raises(AssertionError):
        assert_checks_hold("// CHECK: one\n// CHECK-NEXT: three\n", "one\ntwo\nthree\n", tmp_path)
