"""Image files as inputs for a trained network, made to look like the images it was trained on."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nnprobe.data.dataset import Dataset
from nnprobe.data.drawings import centre_of_mass, find_ink, redraw, stroke_width
from nnprobe.data.readers.images import FULL_WHITE, open_image, to_pixels
from nnprobe.errors import DataError

_PHOTO_SIDE = 640  # Photos are searched for a drawing at this size.
_DARK = 32


def input_style(x: np.ndarray | Dataset) -> dict[str, Any]:
    """Describe training inputs for `read_inputs`, in a few numbers that JSON can hold.

    Args:
        x: A data set, or its training inputs. Only the data set knows the scale of 16-bit files.

    Returns:
        A dict whose ``kind`` is ``"strokes"`` for light, thin strokes on black, as in MNIST;
        ``"pictures"`` for other 8-bit images; and ``"numbers"`` for inputs that no image file can
        stand for.

    Example:
        >>> nnp.input_style(data)["kind"]
        'strokes'
    """
    if isinstance(x, Dataset):
        return input_style(x.train.x) | ({"white": x.white_level} if x.white_level else {})
    if x.ndim != 4 or x.dtype != np.uint8 or x.shape[3] not in (1, 3):
        return {"kind": "numbers"}
    sample = x[np.linspace(0, len(x) - 1, min(len(x), 1000)).astype(int)]
    if np.ptp(sample, axis=3).mean() > 1:
        return {"kind": "pictures"}
    drawings = sample[_is_on_black(sample[..., 0]), :, :, 0]
    if len(drawings) < 0.95 * len(sample):
        return {"kind": "pictures"}
    extents = _extent(drawings)
    if np.median(stroke_width(drawings > _DARK)) > 0.22 * np.median(extents):
        return {"kind": "pictures"}  # Solid shapes, as in Fashion-MNIST.
    width = np.median(stroke_width(drawings > drawings.max((1, 2), keepdims=True) // 2))
    return {
        "kind": "strokes",
        "extent": int(np.median(extents)),
        "stroke": round(float(width), 2),
        "centre": centre_of_mass(drawings).mean(0).round(2).tolist(),
        "extents": [int(extents.min()), int(extents.max())],
        "offset": round(float(_offset(drawings).max()), 2),
    }


def read_inputs(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    input_shape: Sequence[int],
    *,
    style: Mapping[str, Any] | None = None,
) -> np.ndarray:
    """Read image files as a network's inputs.

    Files are converted and resized as an image folder's are. Given the `input_style` of training
    images like MNIST's, a drawing or a photo of one is also turned light on black, cleaned,
    cropped and centred, unless it is like those images already.

    Args:
        paths: One image file, or several.
        input_shape: ``(height, width, channel)``, as `Network.input_shape` gives it.
        style: The `input_style` of the training data.

    Returns:
        ``uint8`` inputs of shape ``(file, *input_shape)``.

    Example:
        >>> from PIL import Image
        >>> Image.fromarray(255 - data.test.x[0, ..., 0]).resize((200, 200)).save("digit.png")
        >>> nnp.read_inputs("digit.png", net.input_shape, style=nnp.input_style(data)).shape
        (1, 28, 28, 1)
    """
    shape = tuple(input_shape)
    style = style or {"kind": "pictures"}
    if len(shape) != 3 or shape[2] not in (1, 3) or style["kind"] == "numbers":
        raise DataError(
            f"Image files cannot be this network's inputs: it takes numbers of shape {shape}, "
            "not 8-bit grey or colour images."
        )
    files = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    size, mode = (shape[0], shape[1]), "L" if shape[2] == 1 else "RGB"
    x = np.empty((len(files), *shape), np.uint8)
    for i, path in enumerate(files):
        if style["kind"] == "strokes":
            x[i] = _read_drawing(path, size, style)[..., None]
        else:
            x[i] = to_pixels(
                open_image(path, size, style.get("white", FULL_WHITE)).convert(mode), size
            )
    return x


def _read_drawing(path: Path, size: tuple[int, int], style: Mapping[str, Any]) -> np.ndarray:
    side = _PHOTO_SIDE // 4
    image = open_image(path, (side, side), style.get("white", FULL_WHITE)).convert("L")
    if image.size == size[::-1]:
        for pixels in (np.asarray(image), 255 - np.asarray(image)):
            if _is_like_training(pixels, style):
                return pixels
    scale = min(_PHOTO_SIDE / max(image.size), 8)
    sides = [max(1, round(scale * side)) for side in image.size]
    ink = find_ink(np.asarray(image.resize((sides[0], sides[1]), Image.Resampling.BICUBIC)))
    if ink is None:
        raise DataError(f"Found no drawing in {path}. Expected dark strokes on light paper.")
    return redraw(ink, size, style["extent"], style["stroke"], style["centre"])


def _is_like_training(image: np.ndarray, style: Mapping[str, Any]) -> bool:
    smallest, largest = style["extents"]
    return bool(
        _is_on_black(image)
        and 0.6 * smallest <= _extent(image) <= largest + 2
        and _offset(image) <= 1.5 * style["offset"] + 0.5
    )


def _is_on_black(images: np.ndarray) -> np.ndarray:
    sides = images[..., 0, :], images[..., -1, :], images[..., 0], images[..., -1]
    return (np.median(np.concatenate(sides, -1), -1) < _DARK) & (images.max((-2, -1)) > 3 * _DARK)


def _extent(images: np.ndarray) -> np.ndarray:
    """The longer side of the box around each image's strokes."""
    rows, columns = (
        inked.shape[-1] - inked.argmax(-1) - inked[..., ::-1].argmax(-1)
        for inked in (images.max(-1) > _DARK, images.max(-2) > _DARK)
    )
    return np.maximum(rows, columns)


def _offset(images: np.ndarray) -> np.ndarray:
    """How far each centre of mass lies from the middle."""
    middle = (np.array(images.shape[-2:]) - 1) / 2
    return np.abs(centre_of_mass(images) - middle).max(-1)
