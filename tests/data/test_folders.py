import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nnprobe as nnp

PICTURE = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10


def write(root, *names, size=(6, 4)):
    """Write grey images whose shade is their position among the names."""
    for shade, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", size, shade).save(root / name, "PNG")


def test_each_example_is_traced_to_its_file(tmp_path):
    names = [f"{kind}/{i}.PNG" for kind in ("car", "train") for i in range(1, 11)]
    write(tmp_path, *names, ".cache/a.png", "car/.b.png", "car/.thumbs/c.png", "__MACOSX/d.png")
    (tmp_path / "car" / "Thumbs.db").write_text("junk")
    (tmp_path / "README.txt").write_text("junk")
    data = nnp.load_dataset(tmp_path)
    assert (data.classes, len(data.train.x), len(data.test.x)) == (("car", "train"), 16, 4)
    for split, (x, y) in data.splits.items():
        shades = x[:, 0, 0, 0].tolist()
        assert shades == sorted(shades)
        assert data.files[split] == tuple(str(tmp_path / names[shade]) for shade in shades)
        assert [data.classes[k] for k in y] == [Path(f).parent.name for f in data.files[split]]


@pytest.mark.parametrize("wrapper", ["", "unzipped/"])
def test_classes_are_matched_by_name_across_splits(tmp_path, wrapper):
    names = ["Train/ant/1.png", "Train/b\u00e9e/1.png", "Train/cat/more/1.png", "val/Cat/1.png"]
    names += ["test/be\u0301e/1.png", "test/dog/1.png"]
    write(tmp_path, *(wrapper + name for name in names))
    data = nnp.load_dataset(tmp_path)
    assert data.classes == ("ant", "b\u00e9e", "cat", "dog")
    assert [y.tolist() for _, y in (data.train, data.validation, data.test)] == [
        [0, 1, 2],
        [2],
        [1, 3],
    ]


def rotated():
    exif = Image.Exif()
    exif[0x0112] = 6  # The camera was turned: show it a quarter turn clockwise.
    return Image.fromarray(np.rot90(PICTURE)), {"exif": exif}


def palette():
    image = Image.fromarray(23 - PICTURE // 10)
    image.putpalette([10 * (23 - i) for i in range(24) for _ in "rgb"])
    return image, {}


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("turned.png", *rotated()),
        ("turned.tif", *rotated()),
        ("palette.png", *palette()),
        ("palette.GIF", *palette()),
        ("deep.png", Image.fromarray(PICTURE.astype(np.uint16) * 257), {}),
        ("deep.tiff", Image.fromarray(PICTURE.astype(np.uint16) * 257), {}),
        ("float.tiff", Image.fromarray(np.float32(PICTURE / 255)), {}),
        ("black-ink.png", Image.fromarray(np.dstack([0 * PICTURE, 255 - PICTURE])), {}),
        ("white-ink.png", Image.fromarray(np.dstack([0 * PICTURE + 255, PICTURE])), {}),
    ],
)
def test_every_kind_of_image_comes_out_as_it_looks(tmp_path, name, image, options):
    write(tmp_path, "train/a/1.png", "train/b/1.png", "test/a/1.png")
    image.save(tmp_path / "test" / "a" / name, **options)
    np.testing.assert_array_equal(nnp.load_dataset(tmp_path).test.x[1], PICTURE[..., None])


def test_one_colour_image_makes_all_colour(tmp_path):
    write(tmp_path, "train/a/1.png", "train/b/1.png", "test/b/2.png")
    Image.new("RGBA", (6, 4), (255, 0, 0, 51)).save(tmp_path / "test" / "b" / "1.png")
    data = nnp.load_dataset(tmp_path)
    assert data.train.x[:, 0, 0].tolist() == [[0, 0, 0], [1, 1, 1]]
    assert data.test.x[:, 0, 0].tolist() == [[255, 204, 204], [2, 2, 2]]


def test_mixed_sizes_need_resize(tmp_path):
    write(tmp_path, "a/1.png", "a/2.png", "b/1.png")
    write(tmp_path, "b/2.png", size=(9, 9))
    with pytest.raises(nnp.DataError, match=r"1.png is 4 × 6, but .*2.png is 9 × 9.*resize="):
        nnp.load_dataset(tmp_path)
    shapes = [nnp.load_dataset(tmp_path, resize=size).input_shape for size in (5, (2, 3), "2x3")]
    assert shapes == [(5, 5, 1), (2, 3, 1), (2, 3, 1)]
    for size, message in ((0, "resize must be"), ("big", "resize must be"), (10**6, "would take")):
        with pytest.raises(nnp.DataError, match=message):
            nnp.load_dataset(tmp_path, resize=size)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.png", "a/2.png"], "single class, 'a'"),
        (["1.png", "2.png"], "1.png has no class"),
        (["train/a/1.png", "train/b/1.png", "test/1.png"], "1.png has no class"),
        (["a/1.png", "b/1.png", "c/.hidden.png"], "c holds no images"),
        (["bus/red/1.png", "train/red/1.png", "train/blue/1.png"], "or a class beside bus"),
        (["val/a/1.png", "test/a/1.png"], "no train/"),
    ],
)
def test_a_wrong_layout_is_explained(tmp_path, names, message):
    write(tmp_path, *names)
    with pytest.raises(nnp.DataError, match=message):
        nnp.load_dataset(tmp_path)


@pytest.mark.parametrize("name", ["bad.png", "bad.jpg", "bad.tif", "bad.webp"])
def test_a_bad_image_is_named(tmp_path, name):
    write(tmp_path, "a/1.png", "b/1.png")
    path = tmp_path / "b" / name
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 60), np.uint8)).save(path)
    whole = path.read_bytes()
    for content in (whole[: len(whole) // 2], whole[:20], b"", b"<html>", b"words"):
        path.write_bytes(content)
        with pytest.raises(nnp.DataError, match=name):
            nnp.load_dataset(tmp_path, resize=4)


def test_splits_that_share_no_class_are_refused(tmp_path):
    write(tmp_path, "train/a/images/1.png", "train/b/images/2.png")
    write(tmp_path, "val/images/3.png", "test/images/4.png")
    with pytest.raises(nnp.DataError, match="test/ and val/ share no class with train/"):
        nnp.load_dataset(tmp_path)


def write_deep_png(path, pixels):
    """Pillow writes no 16-bit colour."""

    def chunk(kind, content):
        checksum = struct.pack(">I", zlib.crc32(kind + content))
        return struct.pack(">I", len(content)) + kind + content + checksum

    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, channels - 1, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    path.parent.mkdir(exist_ok=True)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


@pytest.mark.parametrize(("bits", "channels"), [(8, 1), (10, 1), (12, 1), (16, 1), (12, 3)])
def test_sixteen_bit_files_share_the_scale_of_the_bits_that_they_use(tmp_path, bits, channels):
    white, rng, written = 2**bits - 1, np.random.default_rng(0), {}
    for name, most in (("dim", white // 8), ("bright", white * 0.9)):
        for i in range(5):
            path = tmp_path / name / f"{i}.png"
            written[str(path)] = rng.integers(0, most, (4, 6, channels))
            write_deep_png(path, written[str(path)])
    data = nnp.load_dataset(tmp_path)
    expected = [np.rint(written[path] / white * 255) for path in data.files["train"]]
    np.testing.assert_array_equal(data.train.x, expected)
    again = nnp.read_inputs(data.files["test"], data.input_shape, style=nnp.input_style(data))
    np.testing.assert_array_equal(again, data.test.x)
