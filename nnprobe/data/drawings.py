"""Find the pen strokes in a photo or a drawing, and draw them again as MNIST's digits are."""

from collections.abc import Sequence

import numpy as np
import scipy  # Its subpackages are slow to import, and load when they are first used.
from PIL import Image

_FAINTEST = 0.12  # The least share by which ink darkens paper.
_FINE = 8  # Strokes are thickened at this many times the final size.


def find_ink(grey: np.ndarray) -> np.ndarray | None:
    """The drawing, cropped, as ink from 0 to 1. None if the picture is blank."""
    picture = scipy.ndimage.gaussian_filter(grey.astype(np.float32), 1)
    if _is_light_on_dark(picture):
        picture = 255 - picture
    window = max(picture.shape) // 3 | 1
    # What is dark along the edge is a table or a shadow, unless the drawing is cropped tightly.
    ink = _ink(picture, np.pad(picture, window, mode="edge"), window)
    strokes = _main_strokes(ink)
    if not strokes.any() or strokes[[0, -1]].any() or strokes[:, [0, -1]].any():
        cropped = _ink(picture, np.pad(picture, window, mode="maximum"), window)
        if cropped.max() > 0.5:  # Darker than a shadow.
            ink, strokes = cropped, _main_strokes(cropped)
    if not strokes.any():
        return None
    box = scipy.ndimage.find_objects(strokes.astype(int))[0]
    return np.clip(ink * strokes / np.percentile(ink[strokes], 80), 0, 1)[box]


def _ink(picture: np.ndarray, padded: np.ndarray, window: int) -> np.ndarray:
    """How much darker than the paper around it each pixel is."""
    # Closing fills in whatever is narrower than the window, and keeps the edges of shadows and of
    # the sheet. What is left is the paper as it is lit.
    paper = scipy.ndimage.grey_closing(padded, window)[window:-window, window:-window]
    ink = (paper - picture) / np.maximum(paper, 0.5 * np.percentile(paper, 90) + 1)
    return np.maximum(ink - np.percentile(ink, 30), 0)  # Less the paper's grain.


def redraw(
    ink: np.ndarray, size: tuple[int, int], extent: int, stroke: float, centre: Sequence[float]
) -> np.ndarray:
    """Fit ink into a box of side `extent`, with its mass at `centre`, no thinner than `stroke`."""
    strokes = ink > 0.4
    have = stroke_width(strokes) * extent / max(ink.shape)
    grow = _FINE * max(0.0, stroke - have) / 2
    scale = (_FINE * (extent - 0.5) - 2 * grow) / max(ink.shape)
    height, width = (max(1, round(scale * side)) for side in ink.shape)
    fine = Image.fromarray(strokes.astype(np.float32)).resize((width, height), Image.Resampling.BOX)
    margin = _FINE * max(size)
    drawn = np.pad(np.asarray(fine) > min(0.5, have * _FINE / 4), margin)
    drawn = scipy.ndimage.distance_transform_edt(~drawn) <= grow

    corner = centre_of_mass(drawn) - _FINE * (np.array(centre) + 0.5)
    box = scipy.ndimage.find_objects(drawn.astype(int))[0]
    top, left = (  # A lopsided drawing is moved off centre rather than cut.
        round(np.clip(start, span.stop - _FINE * side, span.start))
        for start, span, side in zip(corner, box, size, strict=True)
    )
    frame = drawn[top : top + _FINE * size[0], left : left + _FINE * size[1]]
    blocks = frame.reshape(size[0], _FINE, size[1], _FINE).mean(axis=(1, 3))
    return np.rint(255 * blocks).astype(np.uint8)


def stroke_width(strokes: np.ndarray) -> np.ndarray:
    """The mean width of each mask's strokes: twice their area over their outline."""
    below = strokes[..., 1:, :] & strokes[..., :-1, :]
    beside = strokes[..., 1:] & strokes[..., :-1]
    area, *shared = (each.sum((-2, -1)) for each in (strokes, below, beside))
    steps = 4 * area - 2 * sum(shared)
    return 2 * area / (steps * np.pi / 4)  # Steps overstate a slanting outline.


def centre_of_mass(images: np.ndarray) -> np.ndarray:
    """Of each image, as a row and a column."""
    profiles = images.sum(-1, dtype=float), images.sum(-2, dtype=float)
    return np.stack([each @ np.arange(each.shape[-1]) / each.sum(-1) for each in profiles], -1)


def _is_light_on_dark(picture: np.ndarray) -> bool:
    """Whether the marks are lighter than what surrounds them, as chalk is."""
    border = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    usual = np.median(picture)
    middle = picture[tuple(slice(side // 3, 2 * side // 3 + 1) for side in picture.shape)]
    if max(usual, np.median(border)) > 110 or np.percentile(middle, 20) > 110:
        return False
    if np.percentile(border, 80) < 16 and usual < 16:
        return True
    # A dim photo, or a sheet on a dark table, is dark too. Compare marks with their surroundings.
    step = max(picture.shape) // 160 or 1
    coarse = picture[::step, ::step]
    marks = coarse - scipy.ndimage.median_filter(coarse, 17)
    return bool((marks**3).sum() > 0)


def _main_strokes(ink: np.ndarray) -> np.ndarray:
    """The mask of the largest mark and of those near it, without specks, rules or far marks."""
    if ink.max() < _FAINTEST:
        return np.zeros(ink.shape, bool)
    marks, count = scipy.ndimage.label(ink > 0.4 * ink.max(), np.ones((3, 3)))
    index = np.arange(1, count + 1)
    weights = scipy.ndimage.sum_labels(ink, marks, index)
    boxes = np.array(
        [[(s.start, s.stop) for s in box] for box in scipy.ndimage.find_objects(marks)]
    )
    at_edge = ((boxes[..., 0] == 0) | (boxes[..., 1] == ink.shape)).any(axis=1)
    weights[at_edge] /= 20  # The sheet's edge or a finger, unless there is nothing else.
    chosen = weights == weights.max()
    while True:
        start, stop = boxes[chosen, :, 0].min(axis=0), boxes[chosen, :, 1].max(axis=0)
        gaps = np.maximum(boxes[..., 0] - stop, start - boxes[..., 1]).max(axis=1)
        near = (gaps < 0.35 * (stop - start).max()) & (weights > 0.04 * weights.max())
        if not (near & ~chosen).any():
            return np.isin(marks, index[chosen])
        chosen |= near
