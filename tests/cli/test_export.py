import subprocess
import sys

import pytest
from typer.testing import CliRunner

from edgelift.cli import app
from edgelift.data.exports import FORMATS
from tests.data.exports import runs


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return runs.tiny(tmp_path_factory.mktemp("tiny")).path


def test_export_says_what_it_wrote(tiny, tmp_path):
    words = ["export", tiny, "--to", "csv", "--out", str(tmp_path), "--relations", "interaction,brand"]
    assert CliRunner().invoke(app, words).output.splitlines() == [
        f"Wrote a csv export to {tmp_path}",
        "  edges: interaction 4, brand 2",
        "  held out: valid 1, test 3",
        "  files: edges.csv, nodes.csv, test.csv, valid.csv",
    ]


def test_unsplit_is_a_flag(tmp_path):
    words = [
        "export",
        runs.tiny(tmp_path / "run", valid=[], test=[]).path,
        "--to",
        "csv",
        "--out",
        str(tmp_path),
    ]
    assert "--unsplit" in str(CliRunner().invoke(app, words).exception)
    assert "held out: none" in CliRunner().invoke(app, [*words, "--unsplit"]).output


def test_help_names_every_format():
    output = CliRunner().invoke(app, ["export", "--help"]).output
    assert [name for name in FORMATS if name not in output] == []


def test_export_and_explain_start_without_the_heavy_libraries(tiny, tmp_path):
    script = """
import sys
from edgelift.cli import app
tiny, out, *formats = sys.argv[1:]
app(["explain", tiny, "--user", "u1"], standalone_mode=False)
for name in formats:
    app(["export", tiny, "--to", name, "--out", f"{out}/{name}"], standalone_mode=False)
print("imported:", *{"apache_beam", "torch", "numba", "networkx"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, tiny, tmp_path, *(FORMATS.keys() - {"pyg"})]
    assert subprocess.check_output(command, text=True).endswith("imported:\n")
