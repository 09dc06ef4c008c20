"""Read a set that tensorflow-datasets has prepared. Only `tfds_worker` imports this."""

import hashlib
import importlib.util
import io
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from nnprobe.data.arrays import SPLIT_WORDS, RawData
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
    image = features[keys[0]]
    if np.dtype(image.np_dtype).kind != "u" or image.shape[-1] in (2, 4):
        raise DataError(
            f"{info.name} has {np.dtype(image.np_dtype)} images with {image.shape[-1]} bands, and "
            "only grey and colour pictures of 8 or 16 bits are read by name. Load it with "
            "tensorflow-datasets, and pass its arrays to Dataset.from_arrays."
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
            for count, example in enumerate(_examples(builder, name), 1):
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
        if unshuffle:  # Prepared examples are sorted by the MD5 of their split and key.
            digests = [hashlib.md5(f"{name}{key}".encode()).digest() for key in range(len(y))]
            order = np.argsort(sorted(range(len(y)), key=digests.__getitem__))
            x, y = x[order], y[order]
        if split == "train" or (y >= 0).any():  # Competitions' test splits have no labels.
            pairs[split] = (x, y) if (y >= 0).all() else (x[y >= 0], y[y >= 0])
    names = info.features[label_key].names
    if len(set(names)) < len(names):  # ImageNet has two classes called "crane".
        names = [f"{name} ({i})" if names.count(name) > 1 else name for i, name in enumerate(names)]
    return RawData(pairs, names, white_level=white)


def _examples(builder: Any, split: str) -> Iterator[Any]:
    """The features of each of the split's examples, not yet decoded."""
    if importlib.util.find_spec("tensorflow"):  # It cannot be imported beside tfrecord.
        import tensorflow as tf

        parse, read = (
            tf.train.Example.FromString,
            lambda path: tf.data.TFRecordDataset(path).as_numpy_iterator(),
        )
    else:
        sys.modules.setdefault("torch", None)  # type: ignore[arg-type]  # Spare tfrecord its import.
        import tfrecord

        parse, read = tfrecord.example_pb2.Example.FromString, tfrecord.tfrecord_iterator
    if builder.info.file_format in (None, tfds.core.FileFormat.TFRECORD):
        records = (
            each for path in builder.info.splits[split].filepaths for each in read(str(path))
        )
    else:
        raw = tfds.decode.DeserializeMethod.RAW_BYTES
        records = builder.as_data_source(split, deserialize_method=raw)
    try:
        yield from (parse(bytes(record)).features.feature for record in records)
    except Exception as error:  # Each library has its own errors.
        raise DataError(f"{builder.data_dir} is damaged ({error}). Prepare it again.") from None
