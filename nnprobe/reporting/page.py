"""The report: its contents, its script and its style in one HTML file."""

import base64
import hashlib
import os
from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path

import jinja2

from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError
from nnprobe.probes.seeds.consensus import Consensus
from nnprobe.probes.shared.members import one_blas_thread
from nnprobe.reporting.contents import contents
from nnprobe.reporting.data_check import check_data
from nnprobe.results.storage import files
from nnprobe.results.sweep import Sweep


def report(sweep: Sweep, data: Dataset, path: str | os.PathLike[str]) -> Path:
    """Write an interactive page about a sweep.

    The page is one file that needs no network. Scores cover every member, and the weights of as
    many as fit in 15 MB are embedded. It also holds test examples, so share it only where you
    could share those.

    Args:
        sweep: Any sweep. One without scores, such as that of `Sweep.at`, is scored on ``data``.
        data: What the sweep was trained or scored on. For subsets and noisy labels, the whole
            data set that they came from.
        path: The file to write, which ends in ``.html``.

    Returns:
        The file's path.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     nnp.report(seeds, data, f"{folder}/report.html").name
        'report.html'
    """
    write_report(sweep, data, path)
    return Path(path).expanduser()


def write_report(
    sweep: Sweep,
    data: Dataset,
    path: str | os.PathLike[str],
    *,
    advance: Callable[[int, int], object] = lambda done, total: None,
    on_consensus: Callable[[Consensus], object] = lambda found: None,
) -> None:
    """`report` for the command, which shows its progress and draws the best one's consensus too."""
    check_data(sweep, data)
    path = Path(path).expanduser()
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise NnprobeError(f"A report is a file such as report.html, but the path is {path}.")
    title = "Sweep" if data.source == "arrays" else Path(data.source).name or data.source
    with one_blas_thread():
        blocks = contents(sweep, data, advance, on_consensus)
    files.write(path, _render(title, blocks).encode(errors="replace"))


def _render(title: str, blocks: Mapping[str, str]) -> str:
    folder = resources.files("nnprobe.reporting")

    def joined(name: str, suffix: str) -> str:
        paths = sorted((folder / name).iterdir(), key=lambda path: path.name)
        return "\n".join(path.read_text("utf-8") for path in paths if path.name.endswith(suffix))

    sources = {
        "script": f'"use strict";\n{{\n{joined("script", ".js")}\nstart();\n}}',
        "style": joined("style", ".css"),
    }
    hashes = {
        name: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        for name, text in sources.items()
    }
    template = jinja2.Template((folder / "page.html").read_text("utf-8"), autoescape=True)
    return template.render(title=title, blocks=blocks, hashes=hashes, **sources)
