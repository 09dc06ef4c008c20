"""Writing the playground, and files that are not its export."""

import pytest
from typer.testing import CliRunner

import nnprobe as nnp
from nnprobe.cli import app
from nnprobe.errors import NnprobeError


def test_the_command_writes_one_small_file(tmp_path, playground_file):
    path = tmp_path / "for" / "class" / "page.html"
    result = CliRunner().invoke(app, ["playground", "--out", str(path)])
    assert result.exit_code == 0 and str(path) in result.output
    assert path.read_bytes() == playground_file.read_bytes() and path.stat().st_size < 3e6


def test_only_a_page_is_overwritten(tmp_path):
    (tmp_path / "data.csv").write_text("mine")
    with pytest.raises(NnprobeError, match="such as playground"):
        nnp.playground(tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        (b"\xff\xfe<html>", "not a whole file"),
        (b'{"format": "nnprobe-playground", "ver', "not a whole file"),
        (b'{"format": "nnprobe-playground", "version": 2}', "Upgrade"),
        (b'{"format": "nnprobe-playground", "version": 1, "data": 3}', "damaged"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    if content:
        (tmp_path / "playground.json").write_bytes(content)
    with pytest.raises(NnprobeError, match=message):
        nnp.load_playground(tmp_path / "playground.json")
