import pytest
from typer.testing import CliRunner

from edgelift.cli import app
from tests.data.exports import runs


@pytest.mark.parametrize(
    ("question", "line"),
    [
        (["--item", "cold"], "  0.250 -> a (Red kettle)  [low]"),
        (["--user", "u1"], "      0.750  -semantic 0.75-> it"),
    ],
)
def test_explain_prints_its_answer(tmp_path, question, line):
    assert (
        line in CliRunner().invoke(app, ["explain", runs.tiny(tmp_path).path, *question]).output.splitlines()
    )
