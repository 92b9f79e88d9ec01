"""The order of processes, the exit status, and the reuse of built models. No engine is started."""

from pathlib import Path

import pytest

from benchmarks import machine, runner, store
from benchmarks.__main__ import main
from benchmarks.answers import WrongAnswerError
from benchmarks.results import Round


def run(monkeypatch: pytest.MonkeyPatch, wrong: str | None = None) -> tuple[int, list[str]]:
    """The command's status, and the engines in the order that it started them."""
    started = []

    def measure(engine: str, *_: object) -> Round:
        started.append(engine)
        if engine == wrong:
            raise WrongAnswerError("y is off")
        return Round(1, 1, 1, 5, 0, {"compilations": 1, "host_nodes": 0})

    monkeypatch.setattr(runner, "measure", measure)
    monkeypatch.setattr(store, "built", lambda workload: Path(workload.name))
    monkeypatch.setattr(machine, "confine_to", lambda threads: None)
    return main(["--workloads", "mlp", "--engines", "graphweld,xla", "--rounds", "2"]), started


def test_engines_are_primed_and_then_take_turns(monkeypatch: pytest.MonkeyPatch) -> None:
    assert run(monkeypatch) == (0, ["graphweld", "xla", "graphweld", "xla", "xla", "graphweld"])


@pytest.mark.parametrize(("wrong", "expected"), [("graphweld", 1), ("xla", 0)])
def test_only_graphweld_fails_the_command(
    monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str], wrong: str, expected: int
) -> None:
    status, started = run(monkeypatch, wrong)
    assert (status, started.count(wrong)) == (expected, 1)
    assert "wrong answer: y is off" in capsys.readouterr().out


def test_work_is_redone_when_its_key_changes_or_it_was_interrupted(tmp_path: Path) -> None:
    stamp, made = tmp_path / "stamp", []

    def interrupted() -> None:
        raise KeyboardInterrupt

    for key in "aab":
        store.refresh(stamp, key, lambda key=key: made.append(key))
    with pytest.raises(KeyboardInterrupt):
        store.refresh(stamp, "c", interrupted)
    store.refresh(stamp, "b", lambda: made.append("b"))
    assert made == ["a", "b", "b"]
