"""The child process that puts one set of tensorflow-datasets into the cache.

`catalogue` runs it as a module, with its request in JSON as the argument. Progress goes to
standard error, and one line of JSON to standard output. It changes the library's globals, so never
import it.
"""

import hashlib
import json
import logging
import os
import re
import shutil
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import tensorflow_datasets as tfds
from tensorflow_datasets.core import read_only_builder, registered
from tensorflow_datasets.core.download import download_manager, downloader
from tensorflow_datasets.core.utils import gcs_utils

from nnprobe.data.arrays import RawData
from nnprobe.data.options import on_command_line
from nnprobe.data.readers.catalogue import (
    ANSWER_SECONDS,
    CONNECT_SECONDS,
    NOTICE_SECONDS,
    ORIGINALS,
    cache_file,
    cache_folder,
    prepared_folder,
)
from nnprobe.data.readers.cifar import read_cifar
from nnprobe.data.readers.files import open_data
from nnprobe.data.readers.idx import read_idx_folder
from nnprobe.data.readers.images import Size
from nnprobe.data.readers.npz import write_npz
from nnprobe.data.readers.tfds_prepared import image_and_label, read_prepared
from nnprobe.errors import DataError

# Mirrors and Debian pack these files anew, and browsers unpack them: the MD5 of their content.
_CONTENT = {
    "mnist": {
        "t10k-images-idx3-ubyte.gz": "2646ac647ad5339dbf082846283269ea",
        "t10k-labels-idx1-ubyte.gz": "27ae3e4e09519cfbb04c329615203637",
        "train-images-idx3-ubyte.gz": "6bbc9ace898e44ae57da46a324031adb",
        "train-labels-idx1-ubyte.gz": "a25bea736e30d166cdddb491f175f624",
    },
    "fashion_mnist": {
        "t10k-images-idx3-ubyte.gz": "8181f5470baa50b63fa0f6fddb340f0a",
        "t10k-labels-idx1-ubyte.gz": "15d484375f8d13e6eb1aabb0c3f46965",
        "train-images-idx3-ubyte.gz": "f4a8712d7a061bf5bd6d2ca38dc4d50a",
        "train-labels-idx1-ubyte.gz": "9018921c3c673c538a1fc5bad174d6f9",
    },
}


def main(name: str, size: Size | None) -> NoReturn:
    """Fill the cache, answer, and end the process."""
    pipe = os.dup(1)
    os.dup2(2, 1)  # The library prints its progress to standard output.

    def answer(**message: Any) -> NoReturn:
        sys.stdout.flush()
        os.write(pipe, f"\n{json.dumps(message)}\n".encode())
        os._exit(0)  # Without waiting for the other download threads.

    logging.disable(logging.WARNING)
    gcs_utils._is_gcs_disabled = True  # Or it asks Google Cloud Storage about every set.
    try:
        prepared = _prepared_builder(name)
        # The catalogue may have dropped the version that was prepared.
        builder = _builder_in_catalogue(name) if prepared is None or name in ORIGINALS else None
        if builder is None and prepared is None:
            answer(names=registered.list_imported_builders())
        if builder is not None:
            _limit_waiting(lambda url, cause: answer(error=_cannot_download(builder, url, cause)))
        if name in ORIGINALS:
            data = _original(builder, prepared)
        else:
            data = read_prepared(prepared or _prepare(name, builder), size)
        target = cache_file(name, size)
        write_npz(data, target.with_suffix(".partial"))
        target.with_suffix(".partial").replace(target)
    except KeyboardInterrupt:
        answer(error="Interrupted.")
    except DataError as error:
        answer(error=str(error))
    except download_manager.NonMatchingChecksumError as error:
        url = re.findall(r"Artifact (\S+),", str(error))[0]
        answer(error=_cannot_download(builder, url, "what arrived has the wrong checksum"))
    except Exception as error:  # The catalogue's hundreds of builders raise whatever they like.
        answer(error=f"tensorflow-datasets failed. {type(error).__name__}: {str(error)[:800]}")
    answer()


def _builder_in_catalogue(name: str) -> Any:
    """The set's builder, or None. `tfds.builder` would look for an unknown name online."""
    parsed, arguments = tfds.core.naming.parse_builder_name_kwargs(name)
    try:
        builder_class = registered.imported_builder_cls(parsed.name)
    except registered.DatasetNotFoundError:
        return None
    configs = [config.name for config in builder_class.BUILDER_CONFIGS]
    if "config" in arguments and arguments["config"] not in configs:
        raise DataError(
            f"{parsed.name} has no variant {arguments['config']!r}. "
            f"It has {', '.join(configs[:20]) or 'none'}."
        )
    return builder_class(**arguments)


def _prepared_builder(name: str) -> Any:
    with suppress(registered.DatasetNotFoundError):
        return read_only_builder.builder_from_files(name)
    return None


def _limit_waiting(fail: Callable[[str, str], NoReturn]) -> None:
    """Make a download fail if refused or silent. The library would retry and wait for ever."""
    open_url = downloader._open_url

    @contextmanager
    def open_url_in_time(url: str, **options: Any) -> Iterator[Any]:
        notice = f"Waiting up to {ANSWER_SECONDS} s for {url}"
        timers = [
            threading.Timer(NOTICE_SECONDS, print, [notice], {"file": sys.stderr}),
            threading.Timer(ANSWER_SECONDS, fail, [url, "the server does not answer"]),
        ]
        for timer in timers:
            timer.start()
        try:
            with open_url(url, timeout=(CONNECT_SECONDS, ANSWER_SECONDS + 1), **options) as opened:
                for timer in timers:
                    timer.cancel()
                yield opened
        except (OSError, tfds.download.DownloadError) as error:
            cause: BaseException = error
            while cause.__context__ is not None:
                cause = cause.__context__
            fail(url, getattr(cause, "strerror", None) or str(cause).rstrip("."))

    downloader._open_url = open_url_in_time
    downloader.MAX_RETRIES = 2
    socket.setdefaulttimeout(ANSWER_SECONDS)


def _cannot_download(builder: Any, url: str, cause: str) -> str:
    if builder.name in ORIGINALS:
        urls = "".join(f"\n  {url}" for url in builder.url_infos)
        return (
            f"Cannot download {builder.name} ({cause}). Put these files in "
            f"{cache_folder() / builder.name} and try again:{urls}\nOr pass the path of a folder "
            f"that holds them, such as ./{builder.name}. 'mnist-5k' needs no download."
        )
    return (
        f"Cannot download {url} ({cause}). Put the files of {builder.name} in "
        f"{prepared_folder() / 'downloads' / 'manual'}, or set TFDS_DATA_DIR to a folder where "
        "it is prepared."
    )


def _original(builder: Any, prepared: Any) -> RawData:
    """One of the four sets that need no TensorFlow, in the order of its published files."""
    folder = cache_folder() / builder.name
    infos = builder.url_infos
    missing = [url for url, info in infos.items() if not _is_in_place(folder, info)]
    if missing and prepared is not None:
        return read_prepared(prepared, None, unshuffle=True)
    if missing:
        with downloader._open_url(missing[0]):  # Offline, fail before drawing progress bars.
            pass
        scratch = folder / ".downloads"
        shutil.rmtree(scratch, ignore_errors=True)
        print(f"Downloading {builder.name} to {folder}", file=sys.stderr)
        manager = tfds.download.DownloadManager(
            download_dir=scratch, url_infos=infos, force_checksums_validation=True
        )
        for url, path in zip(missing, manager.download(missing), strict=True):
            Path(path).replace(folder / infos[url].filename)
        shutil.rmtree(scratch)
    published = {info.filename for info in infos.values()}
    if builder.name == "cifar10":
        return read_cifar(folder / published.pop())
    return read_idx_folder(folder, builder.info.features["label"].names)


def _is_in_place(folder: Path, info: Any) -> bool:
    """Whether the folder has this file. One that differs from the published file is refused."""
    packed = folder / info.filename
    paths = [path for path in (packed, packed.with_suffix("")) if path.exists()]
    for path in paths:
        with open_data(path) as unpacked, path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == info.checksum:
                continue
            content = hashlib.file_digest(unpacked, "md5").hexdigest()  # type: ignore[arg-type]
        if content != _CONTENT.get(folder.name, {}).get(info.filename):
            raise DataError(
                f"{path} is not the published {info.filename} of {folder.name}: its checksum "
                "differs. Delete it to download it again, or load its folder by path."
            )
    return bool(paths)


def _prepare(name: str, builder: Any) -> Any:
    image_and_label(builder.info)  # Refuse other kinds of data before downloading them.
    try:
        import tensorflow as tf
    except ModuleNotFoundError:
        raise DataError(
            f"Preparing {name} needs TensorFlow: pip install 'nnprobe[tensorflow]'. Or set "
            f"TFDS_DATA_DIR (now {prepared_folder()}) to a folder where it is prepared."
        ) from None
    tf.config.set_visible_devices([], "GPU")  # For GPUs that are not NVIDIA's.
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False), file_format="tfrecord"
    )
    return tfds.builder_from_directory(builder.data_dir)


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    on_command_line.set(request["flags"])
    main(request["name"], request["size"] and tuple(request["size"]))
