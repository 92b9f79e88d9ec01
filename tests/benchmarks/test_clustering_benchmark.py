import json

from benchmarks import clustering


def test_it_reports_every_figure(capsys):
    clustering.main(["--nodes", "50", "--json"])
    figures = json.loads(capsys.readouterr().out)
    measured = {(figure["subject"].split(",")[0], figure["policy"]) for figure in figures if figure["value"]}
    assert measured == {(family, policy) for family in ("chain", "fan", "variables") for policy in ("xla", "native")}
    assert {figure["kind"] for figure in figures if figure["outcome"] == "not measured"} == {"marking", "command"}


def test_a_figure_is_judged_by_its_target():
    assert [clustering.Figure("growth", "chain", "xla", value).outcome for value in (13, 13.1)] == ["met", "missed"]
