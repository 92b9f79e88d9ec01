import io
import json
import subprocess
import sys

import numpy as np
import pytest

import graphweld as gw
from graphweld.cli import main, outputs
from graphweld.cli.progress import ProgressLine
from tests.models import assert_close, named, noise, placeholder, tf


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs in a scratch folder. Returns standard output, or standard error if a failure is expected."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert (stop.value.code or 0) == status, err
        assert not (status and out)
        return err if status else json.loads(out) if "--json" in arguments else out

    return run


def doubling():
    named("y", placeholder("x", [None, 2]) * 2)


def test_the_module_runs_and_fails_without_a_traceback(tmp_path):
    def run(*arguments):
        return subprocess.run([sys.executable, "-m", "graphweld", *arguments], capture_output=True, text=True)

    assert run("--version").stdout == f"graphweld {gw.__version__}\n"
    failed = run("run", tmp_path / "absent")
    assert failed.returncode == 1
    assert failed.stderr.startswith("graphweld: error: ") and failed.stderr.count("\n") == 1


def test_ops(command):
    listing = command("ops", "--json")
    assert list(listing) == ["compiled", "host"]
    assert "MatMul" in listing["compiled"] and "Where" in listing["host"]
    assert {"While", "Switch", "TensorListSetItem", "ResourceApplyAdam", "RandomUniform"} <= set(listing["compiled"])
    assert {"ResourceSparseApplyAdagrad", "TruncatedNormal"} <= set(listing["host"])
    assert "MatMul" in command("ops")


def test_inspect_a_saved_model(command, perceptron):
    data = command("inspect", perceptron.path, "--json", "--tags", "serve")
    x = data["signatures"]["serving_default"]["inputs"]["x"]
    assert (x["dtype"], x["shape"], data["can_run"]) == ("float32", [None, 32], True)
    assert {"name": "w2", "dtype": "float32", "shape": [64, 4], "initialised": True} in data["variables"]
    assert data["ops"]["MatMul"] == {"count": 3, "support": "compiled"}
    assert "RestoreV2" not in data["ops"]
    text = command("inspect", perceptron.path)
    assert "float32[?,32]" in text and "All of it can run" in text


def test_inspect_a_frozen_graph(command, frozen):
    data = command("inspect", frozen(doubling).path, "--json")
    assert data["inputs"] == [{"name": "x:0", "dtype": "float32", "shape": [None, 2]}]
    assert data["outputs"] == [{"name": "y:0", "dtype": "float32", "shape": [None, 2]}]


def test_inspect_says_what_cannot_run(command, frozen):
    path = frozen(
        lambda: tf.raw_ops.PyFunc(input=[placeholder("x") * tf.Variable(1.0)], token="", Tout=[tf.int32])
    ).path
    data = command("inspect", path, "--json")
    assert (data["can_run"], data["unsupported_ops"]) == (False, ["PyFunc"])
    assert "'Variable' has no value" in data["problems"][0]
    assert "unsupported ops: PyFunc" in command("inspect", path)


def test_a_models_strings_are_escaped(command, tmp_path):
    (tmp_path / "g.pbtxt").write_text(r"""
        node { name: "[bold]\033[2J" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
        node { name: "[/red]\007" op: "Identity" input: "[bold]\033[2J" attr { key: "T" value { type: DT_STRING } } }
    """)
    inspected, ran = command("inspect", "g.pbtxt"), command("run", "g.pbtxt", "-i", "\x1b")
    assert r"[bold]\x1b[2J" in inspected and r"[/red]\x07" in ran
    assert all(text.replace("\n", "").isprintable() for text in (inspected, ran, command("run", "g.pbtxt", status=1)))


@pytest.mark.parametrize("spec", ["x=a.npy", "a.npy", "named.npz", "x=named.npz", "x=other.npz"])
def test_run_from_file_to_file(command, perceptron, spec):
    x = noise(3, 32)
    np.save("a.npy", x)
    np.savez("named.npz", x=x)
    np.savez("other.npz", x)
    text = command("run", perceptron.path, "--input", spec, "--output", "out.npz", "--jit", "off")
    assert "y: float32[3,4]" in text
    assert_close(np.load("out.npz")["y"], perceptron.expected(x))


def test_run_with_literals(command, frozen):
    dtypes = {"a": tf.int32, "b": tf.float32, "c": tf.bool, "d": tf.string, "e": tf.string, "f": tf.float32}
    path = frozen(lambda: [placeholder(name, None, dtype) for name, dtype in dtypes.items()]).path
    specs = ["a=[[1,2]]", "b=3.5", "c=true", "d=3.5=x", 'e=["p","q"]', "f=-inf"]
    data = command("run", path, "--json", *(f"--input={spec}" for spec in specs), *(f"--fetch={n}" for n in dtypes))
    assert [entry["values"] for entry in data["outputs"].values()] == [
        [[1, 2]],
        3.5,
        True,
        "3.5=x",
        ["p", "q"],
        "-Infinity",
    ]


def test_run_defaults_to_the_only_likely_output(command, frozen):
    data = command("run", frozen(doubling).path, "-i", "[[1,2]]", "--jit", "always", "--threads", "1", "--json")
    assert data["outputs"] == {"y:0": {"dtype": "float32", "shape": [1, 2], "values": [[2, 4]]}}


def test_run_a_chosen_signature(command, perceptron):
    data = command("run", perceptron.path, "-s", "combine", "-i", "a=[5]", "-i", "b=[3]", "--json")
    assert {name: entry["values"] for name, entry in data["outputs"].items()} == {"difference": [2], "sum": [8]}


def test_run_a_target(command, frozen):
    path = frozen(lambda: tf.raw_ops.Assert(condition=placeholder("ok", [], tf.bool), data=["no"], name="check")).path
    assert "nothing was fetched" in command("run", path, "--target", "check", "-i", "ok=true")
    assert "'check'" in command("run", path, "--target", "check", "-i", "ok=false", status=1)


def test_strings_are_saved_without_pickling(command, frozen):
    path = frozen(lambda: named("file", placeholder("x", None, tf.string))).path
    command("run", path, "-f", "file", "-i", 'x=["a","bc"]', "-o", "out.npz")
    assert np.load("out.npz")["file"].tolist() == [b"a", b"bc"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "lacks the input 'x'"),
        (["-i", "xx=1"], "Did you mean 'x'"),
        (["-i", "x=[[1,2]]"], "must have the shape [?,32]"),
        (["-i", "x=[[1,"], "cannot read '[[1,'"),
        (["-i", "x=absent.npy"], "No such file"),
        (["-i", "x=pickled.npy"], "never loaded"),
        (["-i", "x=junk.npy"], "not in NumPy's"),
        (["-i", "x=short.npy"], "cannot read 'short.npy'"),
        (["-i", "x=short.npz"], "cannot read 'short.npz'"),
        (["-i", "x=two.npz"], "no array named 'x'"),
        (["-i", "x=1", "-i", "x=2"], "given twice"),
        (["-s", "combine", "-i", "[1]"], "needs a name"),
        (["-s", "combin"], "Did you mean 'combine'"),
        (["-s", "combine", "-f", "x"], "not both"),
        (["-s", "combine", "-o", "out.npy"], "holds one array"),
        (["-o", "absent/out.npz"], "does not exist"),
        (["-o", "out.txt"], "must end in .npz"),
        (["--jit", "sometimes"], "jit must be"),
        (["--threads", "0"], "threads must be"),
        (["--tags", "train"], "no graph with the tags"),
        (["--checkpoint", "absent"], "no checkpoint"),
    ],
)
def test_mistakes_get_one_line(command, perceptron, tmp_path, arguments, message):
    np.save("pickled.npy", np.array([{}], object))
    np.save("whole.npy", noise(9))
    np.savez("two.npz", a=1, b=2)
    (tmp_path / "junk.npy").write_text("junk")
    (tmp_path / "short.npy").write_bytes((tmp_path / "whole.npy").read_bytes()[:-8])
    (tmp_path / "short.npz").write_bytes((tmp_path / "two.npz").read_bytes()[:-30])
    error = command("run", perceptron.path, *arguments, status=1)
    assert message in error and error.count("\n") == 1


def test_an_ambiguous_output_and_a_malformed_command(command, frozen):
    path = frozen(lambda: [named(name, -placeholder("x")) for name in "ab"]).path
    assert "--fetch. Likely outputs: 'a:0', 'b:0'" in command("run", path, status=1)
    assert "--frobnicate" in command("run", path, "--frobnicate", status=2)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(file, array, **keywords):
        file.write(b"part")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", fill_the_disk)
    (tmp_path / "out.npz").write_text("old")
    with pytest.raises(gw.InvalidArgumentError, match="No space"):
        outputs.save(str(tmp_path / "out.npz"), {"y": noise(2)})
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.npz", "old")]


def test_bench_makes_up_inputs(command, perceptron):
    data = command("bench", perceptron.path, "--runs", "7", "--json")
    assert (data["made_up_inputs"], data["runs"]) == ({"x": [1, 32]}, 7)
    assert (data["compilations"], data["host_nodes"]) == (1, 0)
    latency = data["latency_seconds"]
    assert 0 < latency["min"] <= latency["p50"] <= latency["p99"] <= latency["max"]
    assert data["peak_memory_bytes"] > 1e7 and data["first_result_seconds"] > 0


def test_bench_asks_for_what_it_cannot_make_up(command, frozen):
    path = frozen(lambda: named("y", placeholder("x", [1, None]) + placeholder("z", [1]))).path
    assert "cannot make up the input 'x:0'" in command("bench", path, status=1)
    text = command("bench", path, "-i", "x=[[1,2]]", "--seconds", "0")
    assert "z:0 [1]" in text and "p50" in text


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "step", "expected"),
    [
        (Terminal, 0.01, ""),
        (io.StringIO, 0.3, "compiling 3 kernels...\n"),
        (Terminal, 0.3, "\r\x1b[Kcompiling: 2 of 3 kernels\r\x1b[Kcompiling: 3 of 3 kernels\r\x1b[K"),
    ],
)
def test_progress_shows_only_when_compiling_is_slow(stream, step, expected):
    now, stream = 0, stream()
    with ProgressLine(stream, lambda: now) as line:
        for done in range(4):
            now = done * step
            line.update(done, 3)
    assert stream.getvalue() == expected


def test_run_takes_several_steps_and_saves(command, frozen, tmp_path):
    def build():
        named("y", tf.Variable(0, name="count").assign_add(2))

    tf.raw_ops.SaveV2(prefix=str(tmp_path / "start"), tensor_names=["count"], shape_and_slices=[""], tensors=[10])
    arguments = ("run", frozen(build).path, "-f", "y", "--checkpoint", "start", "--steps", 3, "--save-checkpoint")
    assert command(*arguments, "out/end", "--json")["outputs"]["y"]["values"] == 16
    assert tf.train.load_variable(str(tmp_path / "out"), "count") == 16
    assert "'out' is a folder" in command(*arguments, "out", status=1)
