"""The child process that puts one set of tensorflow-datasets into the cache.

`catalogue` runs it as a module, with its request in JSON as the argument. Progress goes to
standard error, and one line of JSON to standard output.
"""

import hashlib
import json
import logging
import os
import re
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, NoReturn

import requests
import tensorflow_datasets as tfds

from nnprobe.data.arrays import RawData
from nnprobe.data.options import on_command_line
from nnprobe.data.readers.catalogue import (
    ANSWER_SECONDS,
    CONNECT_SECONDS,
    NAME,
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
    try:
        base, config, version = NAME.fullmatch(name).groups()  # type: ignore[union-attr]
        # `tfds.builder` would look for a name that is not in the catalogue online.
        names = tfds.list_builders(with_community_datasets=False)
        catalogued = tfds.builder_cls(base) if base in names else None
        prepared = _prepared_builder(base, config, version, catalogued)
        if name in ORIGINALS:
            data = _original(tfds.builder(name), prepared)
        elif prepared or catalogued:
            data = read_prepared(prepared or _prepare(name, config, catalogued), size)
        else:
            answer(names=names)
        target = cache_file(name, size)
        write_npz(data, target.with_suffix(".partial"))
        target.with_suffix(".partial").replace(target)
    except KeyboardInterrupt:
        answer(error="Interrupted.")
    except DataError as error:
        answer(error=str(error))
    except Exception as error:  # The catalogue's hundreds of builders raise whatever they like.
        answer(error=f"tensorflow-datasets failed. {type(error).__name__}: {str(error)[:800]}")
    answer()


def _prepared_builder(base: str, config: str | None, version: str | None, catalogued: Any) -> Any:
    """The builder of the newest prepared version, which the catalogue may have dropped, or None."""
    folder = prepared_folder() / base
    if config is None and (defaults := folder / ".config" / "metadata.json").exists():
        config = json.loads(defaults.read_bytes())["default_config_name"]
    elif config is None and catalogued and catalogued.default_builder_config:
        config = catalogued.default_builder_config.name
    infos = (folder / (config or "")).glob(f"{version or '*'}/dataset_info.json")
    found = [info.parent for info in infos if re.fullmatch(r"\d+\.\d+\.\d+", info.parent.name)]
    newest = max(found, key=lambda path: tfds.core.Version(path.name), default=None)
    return newest and tfds.builder_from_directory(newest)


def _original(builder: Any, prepared: Any) -> RawData:
    """One of the four sets that need no TensorFlow, in the order of its published files."""
    folder = cache_folder() / builder.name
    infos = builder.url_infos
    missing = [url for url, info in infos.items() if not _is_in_place(folder, info)]
    if missing and prepared is not None:
        return read_prepared(prepared, None, unshuffle=True)
    if missing:
        try:
            _download({url: infos[url] for url in missing}, folder)
        except (OSError, DataError, tfds.download.DownloadError) as error:
            urls = "".join(f"\n  {url}" for url in infos)
            raise DataError(
                f"Cannot download {builder.name} ({_cause(error)}). Put these files in {folder} "
                f"and try again:{urls}\nOr pass the path of a folder that holds them, such as "
                f"./{builder.name}. 'mnist-5k' needs no download."
            ) from None
    published = {info.filename for info in infos.values()}
    if builder.name == "cifar10":
        return read_cifar(folder / published.pop())
    return read_idx_folder(folder, builder.info.features["label"].names)


def _download(infos: dict[str, Any], folder: Path) -> None:
    """Put the files of these addresses into the folder, if their checksums are right."""
    urls = list(infos)
    notice = f"Waiting up to {ANSWER_SECONDS} s for {urls[0]}"
    timer = threading.Timer(NOTICE_SECONDS, print, [notice], {"file": sys.stderr})
    timer.start()
    try:  # The library would retry a refusal for minutes, and wait for a silent server for ever.
        with requests.get(urls[0], stream=True, timeout=(CONNECT_SECONDS, ANSWER_SECONDS)) as reply:
            reply.raise_for_status()
    except requests.Timeout:
        raise DataError("the server does not answer") from None
    finally:
        timer.cancel()
    print(f"Downloading {folder.name} to {folder}", file=sys.stderr)
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        paths = tfds.download.DownloadManager(download_dir=scratch, url_infos={}).download(urls)
        files = list(zip(map(Path, paths), infos.values(), strict=True))
        if any(hashlib.sha256(p.read_bytes()).hexdigest() != info.checksum for p, info in files):
            raise DataError("what arrived has the wrong checksum")
        for path, info in files:
            path.replace(folder / info.filename)


def _cause(error: BaseException) -> str:
    """The innermost reason of a failed download."""
    while error.__context__ is not None and not isinstance(error, DataError):
        error = error.__context__
    return getattr(error, "strerror", None) or str(error).rstrip(".")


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


def _prepare(name: str, config: str | None, catalogued: Any) -> Any:
    configs = [each.name for each in catalogued.BUILDER_CONFIGS]
    if config is not None and config not in configs:
        known = ", ".join(configs[:20]) or "none"
        raise DataError(f"{catalogued.name} has no variant {config!r}. It has {known}.")
    builder = tfds.builder(name)
    image_and_label(builder.info)  # Refuse other kinds of data before downloading them.
    try:
        import tensorflow as tf
    except ModuleNotFoundError:
        raise DataError(
            f"Preparing {name} needs TensorFlow: pip install 'nnprobe[tensorflow]'. Or set "
            f"TFDS_DATA_DIR (now {prepared_folder()}) to a folder where it is prepared."
        ) from None
    tf.config.set_visible_devices([], "GPU")  # For GPUs that are not NVIDIA's.
    settings = tfds.download.DownloadConfig(try_download_gcs=False)
    try:
        builder.download_and_prepare(download_config=settings, file_format="tfrecord")
    except (requests.RequestException, tfds.download.DownloadError) as error:
        raise DataError(
            f"Cannot download {name} ({_cause(error)}). Put its files in "
            f"{prepared_folder() / 'downloads' / 'manual'}, or set TFDS_DATA_DIR to a folder where "
            "it is prepared."
        ) from None
    return tfds.builder_from_directory(builder.data_dir)


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    on_command_line.set(request["flags"])
    main(request["name"], request["size"] and tuple(request["size"]))
