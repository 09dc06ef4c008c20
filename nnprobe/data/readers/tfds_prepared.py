"""Read a set that tensorflow-datasets has prepared, without TensorFlow. For `tfds_worker` only."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core import hashing
from tensorflow_datasets.proto import tf_example_pb2

from nnprobe.data.arrays import SPLIT_WORDS, RawData
from nnprobe.data.readers.files import read_at_most, reading
from nnprobe.data.readers.images import Named, Size, decode_image, stack_images
from nnprobe.errors import DataError


def image_and_label(info: Any) -> tuple[str, str]:
    """The names of the features that hold the image and its class."""
    features = dict(info.features) if isinstance(info.features, tfds.features.FeaturesDict) else {}
    keys: list[str] = []
    for kind, usual in ((tfds.features.Image, "image"), (tfds.features.ClassLabel, "label")):
        found = [key for key, feature in features.items() if isinstance(feature, kind)]
        supervised = [key for key in found if key in (info.supervised_keys or ())]
        keys += next((c for c in (supervised, found) if len(c) == 1), {usual} & set(found))
    if len(keys) != 2:
        raise DataError(
            f"{info.name} is not an image-classification set. Expected one image and one class "
            f"label for each example, but its features are {sorted(features)}."
        )
    return keys[0], keys[1]


def read_prepared(builder: Any, size: Size | None, *, unshuffle: bool = False) -> RawData:
    """Read the labelled examples of the training, validation and test splits.

    With `unshuffle`, a set whose examples are keyed by position regains its files' order.
    """
    info = builder.info
    image_key, label_key = image_and_label(info)
    splits = {
        ours: name for ours, names in SPLIT_WORDS.items() for name in names if name in info.splits
    }
    if len(info.splits) == 1:
        splits = {"train": next(iter(info.splits))}
    if "train" not in splits:
        raise DataError(f"{info.name} has no training split, only {list(info.splits)}.")

    labels: list[int] = []

    def decode(white: int) -> Iterator[Named]:
        labels.clear()
        for name in splits.values():
            count = 0
            for count, record in enumerate(_records(builder, name), 1):
                example = tf_example_pb2.Example.FromString(record).features.feature
                labels.append(example[label_key].int64_list.value[0])
                where = f"{name} example {count:,}"
                encoded = io.BytesIO(example[image_key].bytes_list.value[0])
                yield where, decode_image(encoded, where, size, white)
            if count != info.splits[name].num_examples:
                raise DataError(
                    f"{builder.data_dir} holds {count:,} {name} examples instead of "
                    f"{info.splits[name].num_examples:,}. Prepare it again."
                )

    ends = np.cumsum([info.splits[name].num_examples for name in splits.values()])
    every, white = stack_images(decode, int(ends[-1]), size)
    if info.name == "emnist":  # The catalogue leaves its images transposed.
        every = every.swapaxes(1, 2)
    pairs = {}
    for (split, name), x, y in zip(
        splits.items(),
        np.split(every, ends[:-1]),
        np.split(np.array(labels), ends[:-1]),
        strict=True,
    ):
        if unshuffle:  # Prepared examples are sorted by a hash of their key.
            order = np.argsort(sorted(range(len(y)), key=hashing.Hasher(name).hash_key))
            x, y = x[order], y[order]
        if split == "train" or (y >= 0).any():  # Competitions' test splits have no labels.
            pairs[split] = (x, y) if (y >= 0).all() else (x[y >= 0], y[y >= 0])
    names = info.features[label_key].names
    if len(set(names)) < len(names):  # ImageNet has two classes called "crane".
        names = [f"{name} ({i})" if names.count(name) > 1 else name for i, name in enumerate(names)]
    return RawData(pairs, names, white_level=white)


def _records(builder: Any, split: str) -> Iterator[bytes]:
    """The split's serialised examples."""
    if builder.info.file_format not in (None, tfds.core.FileFormat.TFRECORD):
        raw = tfds.decode.DeserializeMethod.RAW_BYTES
        yield from builder.as_data_source(split, deserialize_method=raw)
        return
    # The library reads TFRecord files only through TensorFlow. Each record is its length, a
    # checksum of that, the content, and a checksum of that.
    for path in map(Path, builder.info.splits[split].filepaths):
        with reading(path), path.open("rb") as file:
            while header := file.read(12):
                length = struct.unpack("<Q", header[:8])[0] if len(header) == 12 else 0
                record = read_at_most(file, length + 4)
                if len(record) < length + 4:
                    raise EOFError
                yield bytes(record[:length])
