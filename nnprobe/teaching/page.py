"""The playground as one HTML file."""

import os
from pathlib import Path

from nnprobe.data.inputs import input_style
from nnprobe.data.sources import load_dataset
from nnprobe.errors import NnprobeError
from nnprobe.web import blocks, pages


def playground(path: str | os.PathLike[str] = "playground.html") -> Path:
    """Write a page on which sixteen networks learn live, for teaching.

    The page is one file that opens from disk, and needs no network, server or Python.

    Args:
        path: The file to write, which ends in ``.html``.

    Returns:
        The file's path.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     nnp.playground(f"{folder}/playground.html").name
        'playground.html'
    """
    path = Path(path).expanduser()
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise NnprobeError(f"The playground is a file such as playground.html, not {path}.")
    data = load_dataset("mnist-5k")
    digits = {
        "train": {"x": data.train.x, "y": data.train.y},
        "test": {"x": data.test.x, "y": data.test.y},
        "style": input_style(data),
    }
    texts = {"digits": blocks.pack(digits), "worker": pages.bundle("playground/worker.js")}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pages.page("playground", texts).encode())
    return path
