"""One image file as 8-bit grey or colour pixels, the way a viewer shows it."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from nnprobe.data.options import spell
from nnprobe.data.readers.files import Stream, check_size, open_data
from nnprobe.errors import DataError

Size = tuple[int, int]  # height, width
Named = tuple[object, Image.Image]  # An image, and what messages call it.
Resize = int | str | Sequence[int]

FULL_WHITE = 2**16 - 1

_PEAK = "16-bit peak"  # The key of `Image.info` for the highest value that a 16-bit file held.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
# HEIC and others that Pillow cannot decode are listed so that they are refused, not skipped.
_SUFFIXES = re.compile(r"\.(png|jp(e|e?g)|jfif|bmp|gif|tiff?|webp|p[bgpn]m|avif|hei[cf]|jxl|dcm)")


def is_image(path: Path) -> bool:
    """Whether the file is named like an image."""
    return bool(_SUFFIXES.fullmatch(path.suffix.lower()))


def parse_size(resize: Resize) -> Size:
    """The height and width meant by ``32``, ``(32, 48)`` or ``"32x48"``."""
    sides: list = list(resize) if isinstance(resize, Sequence) else [resize]
    if isinstance(resize, str) and re.fullmatch(r"\s*\d+\s*([x×,]\s*\d+\s*)?", resize.lower()):
        sides = [int(side) for side in re.findall(r"\d+", resize)]
    if (
        len(sides) not in (1, 2)
        or not all(isinstance(n, Integral) for n in sides)
        or min(sides) < 1
    ):
        raise DataError(f"resize must be a side in pixels, or (height, width), not {resize!r}.")
    return int(sides[0]), int(sides[-1])


def open_image(path: Path, size: Size | None = None, white: int = FULL_WHITE) -> Image.Image:
    """Read an image file with `decode_image`."""
    with open_data(path) as stream:
        return decode_image(stream, path, size, white)


def decode_image(
    stream: Stream, name: object, size: Size | None = None, white: int = FULL_WHITE
) -> Image.Image:
    """Decode an image to mode ``L`` or ``RGB``, upright and opaque.

    `size` is the size that it will be shrunk to, which lets large JPEGs decode faster.
    `white` is the value of a 16-bit image that becomes 255.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow warns of odd EXIF tags and of large photos.
        try:
            image = Image.open(stream, formats=_readable_formats())  # type: ignore[arg-type]
            if size is not None:
                image.draft(None, (4 * max(size), 4 * max(size)))
            deep_colour = image.mode in ("RGB", "RGBA") and ";16" in _raw_mode(image)
            image.load()
            peak = None
            if deep_colour:
                peak = int(np.asarray(image)[..., :3].max()) * 256 + 255
                if white < FULL_WHITE:
                    _rescale_colours(image, stream, white)
            elif image.mode.startswith("I"):
                peak = int(np.asarray(image).max())
            flat = flatten(ImageOps.exif_transpose(image), white)
            flat.info[_PEAK] = peak
            return flat
        except Image.UnidentifiedImageError:
            raise DataError(
                f"{name} is damaged, or not an image in one of the formats "
                f"{', '.join(_readable_formats())}. Convert it to PNG or JPEG."
            ) from None
        except (Image.DecompressionBombError, SyntaxError, ValueError) as error:
            raise DataError(f"Cannot read {name}: {error}") from None


def _raw_mode(image: Any) -> str:
    """How the file lays a pixel out, such as ``RGB;16B``."""
    arguments = image.tile[0].args if image.tile else None
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _rescale_colours(image: Image.Image, stream: Stream, white: int) -> None:
    """Pillow keeps the high byte of a 16-bit colour. The other byte order gives the low one."""
    stream.seek(0)
    low: Any = Image.open(stream, formats=_readable_formats())  # type: ignore[arg-type]
    mode = _raw_mode(low)
    swapped = mode[:-1] + ("L" if mode.endswith("B") else "B")
    low.tile = [
        tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
        for tile in low.tile
    ]
    pixels = np.array(image)
    values = pixels[..., :3] * 256.0 + np.asarray(low)[..., :3]
    pixels[..., :3] = np.rint(np.minimum(values, white) * (255 / white))
    image.paste(Image.fromarray(pixels))


def flatten(image: Image.Image, white: int = FULL_WHITE) -> Image.Image:
    """Reduce any mode to ``L`` or ``RGB``. Transparent parts are white."""
    if image.mode.startswith(("I", "F")):
        return _to_eight_bits(image, white)
    grey = image.mode in ("1", "L", "LA")
    if image.mode in ("P", "PA"):
        grey = not np.ptp(np.asarray(image.convert("RGBA"))[..., :3], axis=2).any()
    if image.has_transparency_data:
        drawing = image.convert("RGBA")
        for backdrop in ("white", "black"):  # Black only where white would hide everything.
            image = Image.alpha_composite(Image.new("RGBA", drawing.size, backdrop), drawing)
            if np.asarray(image).min() < 255:
                break
        if not drawing.getchannel("A").getbbox():
            image = Image.new("L", drawing.size, "white")
    return image.convert("L" if grey else "RGB")


def to_pixels(image: Image.Image, size: Size | None = None) -> np.ndarray:
    """The image as ``(height, width, channel)``, stretched to `size` if that is given."""
    if size is not None:
        image = image.resize(size[::-1], Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(image))


def _to_eight_bits(image: Image.Image, white: int) -> Image.Image:
    values = np.asarray(image)
    white, most = (1, 1) if image.mode == "F" else (white, FULL_WHITE)
    if not (values.min() >= 0 and values.max() <= most):
        raise ValueError(
            f"expected values from 0 to {most}, but found {values.min()} to {values.max()}. "
            "Convert it to 8 or 16 bits."
        )
    pixels = np.rint(np.minimum(values, white) * (255 / white)).astype(np.uint8)
    if "transparency" in image.info:
        pixels[values == image.info["transparency"]] = 255
    return Image.fromarray(pixels)


def _readable_formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def stack_images(
    decode: Callable[[int], Iterable[Named]], count: int, size: Size | None
) -> tuple[np.ndarray, int | None]:
    """Gather the `count` images of ``decode(white)`` in one array, which is grey if all are.

    If its 16-bit images use fewer bits, they are decoded again with the white of that many bits,
    which is returned too.
    """
    peaks = []

    def watched() -> Iterator[Named]:
        for name, image in decode(FULL_WHITE):
            if image.info[_PEAK] is not None:
                peaks.append(image.info[_PEAK])
            yield name, image

    x = _stack(watched(), count, size)
    white = 2 ** max(max(peaks, default=FULL_WHITE).bit_length(), 8) - 1
    if white == FULL_WHITE:
        return x, None
    del x
    return _stack(decode(white), count, size), white


def _stack(images: Iterable[Named], count: int, size: Size | None) -> np.ndarray:
    advice = f"Pass a smaller size, such as {spell(resize=64)}."
    x, first = np.empty((0, 0, 0, 0), np.uint8), None
    if size is not None:
        check_size(f"{count:,} images of {size[0]} × {size[1]}", count * size[0] * size[1], advice)
    for i, (name, image) in enumerate(images):
        pixels = to_pixels(image, size)
        height, width, channels = pixels.shape
        if i == 0:
            first = name
        elif (height, width) != x.shape[1:3]:
            raise DataError(
                f"The images differ in size: {first} is {x.shape[1]} × {x.shape[2]}, but {name} is "
                f"{height} × {width}. Pass {spell(resize=64)}, or another size."
            )
        if channels > x.shape[3]:
            check_size(f"{count:,} images of {height} × {width}", count * pixels.size, advice)
            earlier, x = x[:i], np.empty((count, height, width, channels), np.uint8)
            if i:
                x[:i] = earlier
        x[i] = pixels
    return x
