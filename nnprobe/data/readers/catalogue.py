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

from nnprobe.data.arrays import RawData
from nnprobe.data.options import on_command_line
from nnprobe.data.readers.images import Resize, Size, parse_size
from nnprobe.data.readers.npz import read_npz
from nnprobe.errors import DataError

ORIGINALS = ("mnist", "fashion_mnist", "kmnist", "cifar10")  # Read from their published files.
NAME = re.compile(r"([a-z][a-z0-9_]{0,99})(?:/([\w.-]{1,100}))?(?::(\d+\.\d+\.\d+))?", re.ASCII)

CONNECT_SECONDS = 15  # For each of a server's addresses. A dead IPv6 route takes them all.
NOTICE_SECONDS = 6  # Until the user hears that a server is slow.
ANSWER_SECONDS = 90  # For a server's first answer.

_CACHE_VERSION = 2  # Raise it when a set is decoded otherwise.
_REMOTE = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_EMNIST_LETTERS = (
    "tensorflow-datasets gives emnist/letters 37 classes instead of 26, and only 88,800 of its "
    "124,800 training images. Get EMNIST's gzip.zip from NIST, put its four emnist-letters-*-ubyte"
    ".gz files in a folder of their own, and pass that folder."
)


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
    """Where tensorflow-datasets keeps prepared sets on this machine."""
    given = None if _remote_folder() else os.environ.get("TFDS_DATA_DIR")
    return Path(given or "~/tensorflow_datasets").expanduser().absolute()


def _remote_folder() -> str | None:
    given = os.environ.get("TFDS_DATA_DIR", "")
    return given if _REMOTE.match(given) else None


def cache_file(name: str, size: Size | None) -> Path:
    """The decoded set's file. Preparing the set again gives it another one."""
    if name in ORIGINALS:
        return cache_folder() / f"{name}.npz"
    base = re.split("[/:]", name)[0]
    infos = sorted((prepared_folder() / base).glob("**/dataset_info.json"))
    state = [_CACHE_VERSION, name, size, [(str(info), info.stat().st_mtime_ns) for info in infos]]
    digest = hashlib.sha256(json.dumps(state).encode()).hexdigest()
    return cache_folder() / f"{base}-{digest[:16]}.npz"


def load_by_name(name: str, *, resize: Resize | None = None) -> RawData:
    """Load a set from the cache, filling that first if need be."""
    size = None if resize is None else parse_size(resize)
    if name.split(":")[0] == "emnist/letters":
        raise DataError(_EMNIST_LETTERS)
    if name not in ORIGINALS and (remote := _remote_folder()):
        raise DataError(
            f"TFDS_DATA_DIR is {remote}, but nnprobe reads prepared sets from local folders only. "
            f"Copy or mount the folder of {name}, and set TFDS_DATA_DIR to the one above it."
        )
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
    request = json.dumps({"name": name, "size": size, "flags": on_command_line.get()})
    command = [sys.executable, "-P", "-m", "nnprobe.data.readers.tfds_worker", request]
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
