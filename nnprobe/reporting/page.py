"""The report: its contents, its script and its style in one HTML file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError
from nnprobe.probes.shared.members import one_blas_thread
from nnprobe.reporting.contents import contents
from nnprobe.reporting.data_check import check_data
from nnprobe.results.storage import files
from nnprobe.results.sweep import Sweep
from nnprobe.web.pages import page


def report(sweep: Sweep, data: Dataset, path: str | os.PathLike[str]) -> Path:
    """Write an interactive page about a sweep.

    The page is one file that needs no network. Scores cover every member, and the weights of as
    many as fit in 15 MB are embedded. It also holds test examples, and training examples whose
    labels are in doubt, so share it only where you could share those.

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
    path = Path(path).expanduser()
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise NnprobeError(f"A report is a file such as report.html, but the path is {path}.")
    files.write(path, render_report(sweep, data))
    return path


def render_report(
    sweep: Sweep,
    data: Dataset,
    *,
    advance: Callable[[int, int], object] = lambda done, total: None,
    on_probe: Callable[[Any], object] = lambda found: None,
) -> bytes:
    """The page. The command shows its progress, and draws what ``on_probe`` is given."""
    data = check_data(sweep, data)
    title = "Sweep" if data.source == "arrays" else Path(data.source).name or data.source
    with one_blas_thread():
        blocks = contents(sweep, data, advance, on_probe)
    return page("report", blocks, title=title).encode(errors="replace")
