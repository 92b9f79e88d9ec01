import re
from pathlib import Path

from graphweld import testing, toolkit

PAGE = (Path(__file__).parents[2] / "docs" / "passes.md").read_text()


def blocks(language):
    return re.findall(f"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_the_worked_example_runs_and_prints_what_the_page_shows(capsys):
    exec("\n".join(blocks("python")), {})
    assert [capsys.readouterr().out.strip()] == [block.strip() for block in blocks("mlir")]


def test_the_page_names_every_pass_and_public_name():
    names = {*toolkit.list_passes(), *toolkit.__all__, *testing.__all__} - {"Matcher"}
    assert [name for name in names if not re.search(f"`{name}[`(]", PAGE)] == []
