"""Imports go one way. The rules are in pyproject.toml."""

import subprocess
import sys
from pathlib import Path

SCRIPT = "from importlinter.cli import lint_imports_command; lint_imports_command()"


def test_the_direction_of_all_imports():
    command = [sys.executable, "-c", SCRIPT, "--no-cache", "--no-logo"]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
