"""One image file as 8-bit grey or colour pixels, the way a viewer shows it."""

import re
import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from nnprobe.data.readers.files import Stream, check_size, open_data
from nnprobe.errors import DataError

Size = tuple[int, int]  # height, width
Resize = int | str | Sequence[int]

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


def open_image(path: Path, size: Size | None = None) -> Image.Image:
    """Read an image file with `decode_image`."""
    with open_data(path) as stream:
        return decode_image(stream, path, size)


def decode_image(stream: Stream, name: object, size: Size | None = None) -> Image.Image:
    """Decode an image to mode ``L`` or ``RGB``, upright and opaque.

    `size` is the size that it will be shrunk to, which lets large JPEGs decode faster.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow warns of odd EXIF tags and of large photos.
        try:
            image = Image.open(stream, formats=_readable_formats())  # type: ignore[arg-type]
            if size is not None:
                image.draft(None, (4 * max(size), 4 * max(size)))
            image.load()
            return flatten(ImageOps.exif_transpose(image))
        except Image.UnidentifiedImageError:
            raise DataError(
                f"{name} is damaged, or not an image in one of the formats "
                f"{', '.join(_readable_formats())}. Convert it to PNG or JPEG."
            ) from None
        except (Image.DecompressionBombError, SyntaxError, ValueError) as error:
            raise DataError(f"Cannot read {name}: {error}") from None


def flatten(image: Image.Image) -> Image.Image:
    """Reduce any mode to ``L`` or ``RGB``. Transparent parts are white."""
    if image.mode.startswith(("I", "F")):
        return _to_eight_bits(image)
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


def _to_eight_bits(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError(
            f"expected values from 0 to {white}, but found {values.min()} to {values.max()}. "
            "Convert it to 8 or 16 bits."
        )
    pixels = np.rint(values * (255 / white)).astype(np.uint8)
    if "transparency" in image.info:
        pixels[values == image.info["transparency"]] = 255
    return Image.fromarray(pixels)


def _readable_formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def stack_images(
    images: Iterable[tuple[object, Image.Image]], count: int, size: Size | None
) -> np.ndarray:
    """Gather `count` named images in one array, which is grey if all of them are."""
    advice = "Pass a smaller size, such as resize=64 (--resize 64)."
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
                f"{height} × {width}. Pass resize=64 (--resize 64), or another size."
            )
        if channels > x.shape[3]:
            check_size(f"{count:,} images of {height} × {width}", count * pixels.size, advice)
            earlier, x = x[:i], np.empty((count, height, width, channels), np.uint8)
            if i:
                x[:i] = earlier
        x[i] = pixels
    return x
