"""Imports go one way, by the rules in pyproject.toml, and have no side effects."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import nnprobe as nnp

ROOT = Path(__file__).parents[1]
SCRIPT = "from importlinter.cli import lint_imports_command; lint_imports_command()"


def test_the_direction_of_all_imports():
    command = [sys.executable, "-c", SCRIPT, "--no-cache", "--no-logo"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


IMPORTING = """
import ast, importlib, logging, os, pathlib, signal, sys, warnings

sources = list(pathlib.Path("nnprobe").rglob("*.py"))
sources = [path for path in sources if path.stem not in ("__main__", "tfds_worker")]
for node in (node for path in sources for node in ast.parse(path.read_text("utf-8")).body):
    if isinstance(node, ast.Import | ast.ImportFrom) and "nnprobe" not in ast.unparse(node):
        exec(ast.unparse(node), {})  # What the libraries change is not ours.
import flax, jax, matplotlib, numpy, pandas, PIL.Image

def settings():
    return {
        "JAX": dict(jax.config.values),
        "Flax": repr(flax.config),
        "environment": dict(os.environ),
        "Matplotlib": (repr(matplotlib.rcParams), list(matplotlib.colormaps)),
        "NumPy": (numpy.geterr(), numpy.get_printoptions(), numpy.random.get_state()[1].tolist()),
        "pandas": pandas.describe_option(_print_desc=False),
        "Pillow": PIL.Image.MAX_IMAGE_PIXELS,
        "warnings": (list(warnings.filters), warnings.showwarning),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "Python": (list(sys.path), sys.excepthook, signal.getsignal(signal.SIGINT)),
    }

before = settings()
for path in sources:
    importlib.import_module(".".join(path.with_suffix("").parts).removesuffix(".__init__"))
print(*(name for name, now in settings().items() if now != before[name]))
jax.config.update("jax_num_cpu_devices", 3)  # This is refused once JAX has started its devices.
"""


@pytest.mark.slow
def test_importing_every_module_changes_no_global_setting():
    command = [sys.executable, "-c", IMPORTING]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip()) == (0, ""), result.stderr


@pytest.mark.parametrize("folder", ["benchmarks", "experiments"])
def test_scripts_use_only_public_names(folder):
    text = "".join(path.read_text("utf-8") for path in (ROOT / folder).glob("*.py"))
    assert set(re.findall(r"^ *(?:from|import) nnprobe.*", text, re.M)) == {"import nnprobe as nnp"}
    assert set(re.findall(r"\bnnp\.(\w+)", text)) <= set(nnp.__all__)
    assert set(re.findall(r"\bnnp\.plot\.(\w+)", text)) <= set(dir(nnp.plot))
