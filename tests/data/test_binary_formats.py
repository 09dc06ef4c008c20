import gzip
import io
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from data_files import assert_holds, idx_bytes, write_cifar_folder, write_idx_folder
from hypothesis import given
from hypothesis import strategies as st

import nnprobe as nnp
from nnprobe.data import rows
from nnprobe.data.readers import files

IMAGES = np.random.default_rng(0).integers(0, 256, (30, 4, 5), np.uint8)
LABELS = np.arange(30) % 3
WHOLE = idx_bytes(IMAGES)


@pytest.mark.parametrize(
    "name",
    [
        "{split}-{part}-idx{axes}-ubyte.gz",
        "{split}-{part}-idx{axes}-ubyte",
        "{split}-{part}.idx{axes}-ubyte",
        "fashion_{split}_{part}.IDX{axes}-UBYTE",
    ],
)
def test_idx_files_under_their_common_names(tmp_path, name):
    arrays = write_idx_folder(tmp_path / "raw", name, (4, 5))
    assert_holds(nnp.load_dataset(tmp_path / "raw"), arrays)
    assert_holds(nnp.load_dataset(tmp_path), arrays)


def test_emnist_is_turned_upright(tmp_path):
    arrays = write_idx_folder(tmp_path, "emnist-digits-{split}-{part}-idx{axes}-ubyte", (4, 5))
    upright = {name: (x.swapaxes(1, 2), y) for name, (x, y) in arrays.items()}
    assert_holds(nnp.load_dataset(tmp_path), upright)


def claiming(count):
    return WHOLE[:4] + struct.pack(">I", count) + WHOLE[8:]


BAD_IMAGES = {
    "is cut off": gzip.compress(WHOLE)[:-30],
    "web page": b"\n<!DOCTYPE html><title>403</title>",
    "holds only 590": WHOLE[:-10],
    "claims 31 × 4 × 5 values, but it holds only 600": gzip.compress(claiming(31)),
    "claims 4,000,000,000 × 4 × 5 values, but it holds only 600": claiming(4 * 10**9),
    "would take 74.5 GiB": gzip.compress(claiming(4 * 10**9)),
    "holds more": claiming(29),
    "holds 29 images, but .* holds 30 labels": idx_bytes(IMAGES[:29]),
    "damaged": gzip.compress(WHOLE)[:-8] + bytes(8),
    "not an IDX file": b"Not Found",
    "is empty": b"",
    "Check the files' names": idx_bytes(LABELS),
}


@pytest.mark.parametrize("cause", BAD_IMAGES)
def test_a_bad_idx_file_is_named_with_its_cause(tmp_path, cause):
    write_idx_folder(tmp_path, shape=(4, 5))
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(BAD_IMAGES[cause])
    with pytest.raises(nnp.DataError, match=f"train-images-idx3-ubyte.gz.*{cause}"):
        nnp.load_dataset(tmp_path)


def test_a_missing_idx_file_is_named(tmp_path):
    write_idx_folder(tmp_path)
    (tmp_path / "t10k-labels-idx1-ubyte.gz").unlink()
    with pytest.raises(nnp.DataError, match="expected t10k-labels-idx1-ubyte"):
        nnp.load_dataset(tmp_path)


@pytest.mark.parametrize("archive", [None, "gztar", "tar", "zip"])
def test_cifar_batches_of_any_length(tmp_path, archive):
    arrays = write_cifar_folder(tmp_path / "in" / "cifar-10-batches-bin")
    path = archive and shutil.make_archive(tmp_path / "cifar", archive, tmp_path / "in")
    data = nnp.load_dataset(path or tmp_path / "in")
    assert_holds(data, arrays)
    assert data.classes == tuple("abcdefghij")


def test_cifar_100_uses_the_fine_labels(tmp_path):
    for name in ("train.bin", "test.bin"):
        (tmp_path / name).write_bytes(bytes([1, 99, *[7] * 3072, 2, 40, *[8] * 3072]))
    data = nnp.load_dataset(tmp_path)
    assert (data.train.y.tolist(), data.train.x[:, 0, 0, 0].tolist()) == ([99, 40], [7, 8])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data_batch_2.bin", bytes(5000), "data_batch_2.bin is cut off"),
        ("test_batch.bin", bytes([10]) * 3073, "record 1 has the label 10"),
        ("data_batch_4.bin", bytes(3073), "lacks data_batch_3.bin"),
    ],
    ids=["cut", "label", "gap"],
)
def test_bad_cifar_batches_are_named(tmp_path, name, content, message):
    write_cifar_folder(tmp_path / "cifar")
    (tmp_path / "cifar" / name).write_bytes(content)
    with pytest.raises(nnp.DataError, match=message):
        nnp.load_dataset(tmp_path / "cifar")


@pytest.mark.slow
def test_real_files_have_their_known_first_examples(real_data):
    mnist, cifar = (nnp.load_dataset(real_data / name) for name in ("mnist", "cifar10-cut"))
    assert (len(mnist.train.y), len(mnist.test.y)) == (60000, 10000)
    assert [*mnist.train.y[:5], *mnist.test.y[:5]] == [5, 0, 4, 1, 9, 7, 2, 1, 0, 4]
    assert (cifar.train.y[:5].tolist(), cifar.classes[6]) == ([6, 9, 9, 4, 1], "frog")
    assert cifar.train.x[0, 0, :3].tolist() == [[59, 62, 63], [43, 46, 45], [50, 48, 43]]


@pytest.mark.parametrize(
    ("x", "y"), [("x_{}", "y_{}"), ("{}_images", "{}_labels"), ("X_{}", "Y_{}")]
)
def test_npz_with_keras_or_medmnist_keys(tmp_path, x, y):
    parts = {"train": slice(20), "val": slice(20, 24), "test": slice(24, 30)}
    arrays = {x.format(name): IMAGES[part] for name, part in parts.items()}
    arrays |= {y.format(name): LABELS[part, None] for name, part in parts.items()}
    np.savez_compressed(tmp_path / "set.npz", **arrays)
    parts["validation"] = parts.pop("val")
    expected = {name: (IMAGES[part, ..., None], LABELS[part]) for name, part in parts.items()}
    assert_holds(nnp.load_dataset(tmp_path / "set.npz"), expected)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x_train": IMAGES}, "has x_train but no y_train"),
        ({"arr_0": IMAGES}, "has the keys .'arr_0'"),
        ({"x": IMAGES, "y": LABELS[1:]}, "30 inputs but 29 labels"),
        ({"x": IMAGES * np.nan, "y": LABELS}, "NaN"),
        ({"x": IMAGES, "y": LABELS * 0}, "single class"),
    ],
)
def test_bad_npz_files_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(nnp.DataError, match=f"set.npz.*{message}"):
        nnp.load_dataset(tmp_path / "set.npz")


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "set.npz", x=IMAGES, y=np.array([Touch(tmp_path / "ran")]))
    with pytest.raises(nnp.DataError, match="unpickles nothing"):
        nnp.load_dataset(tmp_path / "set.npz")
    assert not (tmp_path / "ran").exists()
    (tmp_path / "data_batch_1").write_bytes(b"\x80\x02}")
    with pytest.raises(nnp.DataError, match="binary version"):
        nnp.load_dataset(tmp_path)


def test_an_npz_header_cannot_claim_memory(tmp_path):
    header = io.BytesIO()
    fields = {"descr": "|u1", "fortran_order": False, "shape": (10**12, 28)}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile(tmp_path / "set.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
        archive.writestr("y.npy", header.getvalue())
    with pytest.raises(nnp.DataError, match="more than the file holds"):
        nnp.load_dataset(tmp_path / "set.npz")


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    write_cifar_folder(folder / "cifar")
    np.savez_compressed(folder / "set.npz", x=IMAGES, y=LABELS)
    archives = [shutil.make_archive(folder / "set", f, folder / "cifar") for f in ("gztar", "zip")]
    return [folder / "set.npz", *map(Path, archives)]


@given(st.integers(0, 999), st.booleans())
def test_a_cut_or_flipped_archive_is_refused_or_gives_the_same_data(packed, place, cut):
    for path in packed:
        content = bytearray(path.read_bytes())
        position = len(content) * place // 1000
        content[position] ^= 0x55
        damaged = path.with_name(f"damaged-{path.name}")
        damaged.write_bytes(content[:position] if cut else content)
        try:
            data = nnp.load_dataset(damaged)
        except nnp.DataError as error:
            assert damaged.name in str(error)
        else:
            assert data.fingerprint == nnp.load_dataset(path).fingerprint


def test_data_past_the_limit_is_refused(packed, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 500)
    for path in packed:
        with pytest.raises(nnp.DataError, match="the limit is"):
            nnp.load_dataset(path)


def test_qmnists_labels_are_the_first_of_eight_columns(tmp_path):
    labels = np.column_stack([LABELS, np.full((30, 7), 2000)]).astype(">i4")
    (tmp_path / "qmnist-train-images-idx3-ubyte").write_bytes(WHOLE)
    header = bytes([0, 0, 12, 2]) + struct.pack(">II", 30, 8)
    (tmp_path / "qmnist-train-labels-idx2-int").write_bytes(header + labels.tobytes())
    expected = nnp.Dataset.from_arrays(IMAGES, LABELS)
    assert nnp.load_dataset(tmp_path).fingerprint == expected.fingerprint


def test_volumes_are_not_images_of_many_channels(tmp_path):
    volumes = np.zeros((30, 28, 28, 28), np.uint8)
    np.savez(tmp_path / "organ.npz", train_images=volumes, train_labels=LABELS[:, None])
    with pytest.raises(nnp.DataError, match="volumes of 28 × 28 × 28"):
        nnp.load_dataset(tmp_path / "organ.npz")


@pytest.mark.parametrize("has_test", [False, True])
def test_a_large_file_is_split_where_it_was_read_and_a_users_array_is_left_alone(
    tmp_path, monkeypatch, has_test
):
    x = np.random.default_rng(0).integers(0, 256, (200, 4, 5), np.uint8)
    y, test = np.arange(200) % 3, {"x_test": x[3:60:7], "y_test": LABELS[:9]} if has_test else {}
    np.savez(tmp_path / "data.npz", x_train=x, y_train=y, **test)
    expected = nnp.load_dataset(tmp_path / "data.npz")
    monkeypatch.setattr(rows, "_LARGE_BYTES", 0)
    monkeypatch.setattr(rows, "_BYTES_AT_ONCE", 150)
    data = nnp.load_dataset(tmp_path / "data.npz")
    assert len(data.train.y) < 200
    assert_holds(data, expected.splits)
    given = rows.copied(x, np.arange(200))
    assert_holds(nnp.Dataset.from_arrays(given, y, test=tuple(test.values()) or None), data.splits)
    np.testing.assert_array_equal(given, x)
