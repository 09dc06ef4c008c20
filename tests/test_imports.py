"""Imports go one way. The rules are in pyproject.toml."""

import subprocess
import sys
from pathlib import Path


def test_the_direction_of_all_imports():
    script = "from importlinter.cli import lint_imports_command as main; main(['--no-cache', '--no-logo'])"
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
