"""The benchmark of the public calls leaves none out."""

import inspect
import runpy
from pathlib import Path

import nnprobe as nnp


def functions(module, *packages):
    found = {name: getattr(module, name) for name in dir(module)}
    return {
        name
        for name, value in found.items()
        if inspect.isfunction(value) and value.__module__.startswith(packages)
    }


def test_every_probe_and_figure_is_timed():
    calls = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "calls.py"))["CALLS"]
    rows = [row for subject in calls.values() for row in subject]
    timed = {row[0].split(",")[0] for row in rows} | {f"plot.{n}" for row in rows for n in row[2:]}
    probes = functions(nnp, "nnprobe.probes", "nnprobe.dictionaries")
    figures = functions(nnp.plot, "nnprobe.plot") - functions(nnp.plot, "nnprobe.plot.drawing")
    assert {"consensus", "dictionary"} <= probes and "partners" in figures
    assert not (probes | {f"plot.{name}" for name in figures}) - timed
