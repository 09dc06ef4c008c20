"""Keep tensorflow-datasets' child process on loopback and in a test's own folders."""

import json
import os
from pathlib import Path

import pytest

import nnprobe as nnp

# The child process runs this at start-up.
SITECUSTOMIZE = """
import json, os, sys
from importlib.machinery import PathFinder

def watch(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host != "127.0.0.1":
        with open(os.environ["SANDBOX_STRAYS"], "a") as log:
            print(host, file=log)
        raise OSError("tests reach loopback only")

class NoTensorFlow(PathFinder):
    @classmethod
    def find_spec(cls, name, *arguments):
        return None if name == "tensorflow" else super().find_spec(name, *arguments)

sys.addaudithook(watch)
if "nnprobe.data.readers.tfds_worker" in sys.orig_argv:
    if not os.environ.get("SANDBOX_TENSORFLOW"):
        sys.meta_path[sys.meta_path.index(PathFinder)] = NoTensorFlow
    from tensorflow_datasets.core import dataset_builder, utils
    from tensorflow_datasets.core.download.checksums import UrlInfo

    if files := json.loads(os.environ.get("SANDBOX_FILES", "{}")):
        dataset_builder.DatasetBuilder.url_infos = {
            url: UrlInfo(utils.Size(size), checksum, url.rsplit("/", 1)[1])
            for url, (size, checksum) in files.items()
        }
    exec(os.environ.get("SANDBOX_CODE", ""))
"""


class Sandbox:
    """A fresh cache and TFDS_DATA_DIR. TensorFlow is hidden unless SANDBOX_TENSORFLOW is set."""

    def __init__(self, folder: Path, monkeypatch):
        self.cache, self.prepared = folder / "cache", folder / "prepared"
        self.strays, self.site = folder / "strays.txt", folder / "site"
        self.setenv = monkeypatch.setenv
        self.site.mkdir()
        (self.site / "sitecustomize.py").write_text(SITECUSTOMIZE)
        monkeypatch.syspath_prepend(self.site)
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        self.setenv("PYTHONPATH", str(self.site))
        self.setenv("NNPROBE_CACHE", str(self.cache))
        self.setenv("TFDS_DATA_DIR", str(self.prepared))
        self.setenv("SANDBOX_STRAYS", str(self.strays))

    def publish(self, files):
        """Replace the catalogue's addresses by ``{url: (size, sha256)}``."""
        self.setenv("SANDBOX_FILES", json.dumps(files))


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    sandbox = Sandbox(tmp_path, monkeypatch)
    yield sandbox
    assert not sandbox.strays.exists(), sandbox.strays.read_text()


@pytest.fixture
def load(tmp_path):
    """Write a table's text or bytes to a file, and load it."""

    def load(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return nnp.load_dataset(tmp_path / name, **options)

    return load
