"""The data sets of tensorflow-datasets, by name, and their cache.

That library runs only in a child process (`tfds_worker`), which leaves the examples in the cache.
So a cached load does not import it, Ctrl-C stops a download, and TensorFlow never sees the GPU.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from nnprobe.data.dataset import Dataset
from nnprobe.data.readers.images import Resize, Size, parse_size
from nnprobe.data.readers.npz import read_npz
from nnprobe.errors import DataError

ORIGINALS = ("mnist", "fashion_mnist", "kmnist", "cifar10")  # Read from their published files.
NAME = re.compile(r"[a-z][a-z0-9_]{0,99}(/[\w.-]{1,100})?(:\d+\.\d+\.\d+)?", re.ASCII)


class NotInCatalogue(DataError):
    """tensorflow-datasets has no such set. `names` are those that it has."""

    def __init__(self, names: list[str]) -> None:
        super().__init__("tensorflow-datasets has no set of this name.")
        self.names = names


def cache_folder() -> Path:
    """Where downloads and decoded sets are kept."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "nnprobe")
    return Path(os.environ.get("NNPROBE_CACHE") or default).expanduser().absolute()


def prepared_folder() -> Path:
    """Where tensorflow-datasets keeps prepared sets."""
    return Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser().absolute()


def cache_file(name: str, size: Size | None) -> Path:
    """The decoded set's file. Preparing the set again gives it another one."""
    if name in ORIGINALS:
        return cache_folder() / f"{name}.npz"
    base = re.split("[/:]", name)[0]
    infos = sorted((prepared_folder() / base).glob("**/dataset_info.json"))
    state = [name, size, [(str(info), info.stat().st_mtime_ns) for info in infos]]
    digest = hashlib.sha256(json.dumps(state).encode()).hexdigest()
    return cache_folder() / f"{base}-{digest[:16]}.npz"


def load_by_name(name: str, *, resize: Resize | None = None) -> Dataset:
    """Load a set from the cache, filling that first if need be."""
    size = None if resize is None else parse_size(resize)
    with suppress(DataError):  # A missing or damaged copy is made anew.
        return read_npz(cache_file(name, size))
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(cache_folder() / f".{re.split('[/:]', name)[0]}.lock"):
            with suppress(DataError):  # Another process may have made it meanwhile.
                return read_npz(cache_file(name, size))
            _run_worker(name, size)
    except OSError as error:
        raise DataError(
            f"Cannot write to the cache, {cache_folder()}: {error.strerror}. "
            "Set NNPROBE_CACHE to another folder."
        ) from None
    return read_npz(cache_file(name, size))


def _run_worker(name: str, size: Size | None) -> None:
    environment = os.environ | {
        "CUDA_VISIBLE_DEVICES": "-1",
        "TF_CPP_MIN_LOG_LEVEL": "3",
        "TF_ENABLE_ONEDNN_OPTS": "0",  # Otherwise it announces itself.
        "TFDS_DATA_DIR": str(prepared_folder()),
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
    }
    command = [
        sys.executable,
        "-P",
        "-m",
        "nnprobe.data.readers.tfds_worker",
        name,
        *map(str, size or ()),
    ]
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False
    )
    if not done.stdout:
        raise DataError(f"tensorflow-datasets stopped with status {done.returncode}.")
    answer = json.loads(done.stdout.splitlines()[-1])
    if "names" in answer:
        raise NotInCatalogue(answer["names"])
    if "error" in answer:
        raise DataError(answer["error"])
