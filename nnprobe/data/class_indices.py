"""Labels that know which classes they index."""

from typing import Any

import numpy as np

NO_LABEL = -1  # at a position of a sequence


class ClassIndices(np.ndarray):
    """An array of positions in ``classes``, as a data set's ``y`` is.

    A plain 1 may be the class "1" or the second class. These labels have one reading, so they can
    be matched by name with a network whose classes are in another order. Indexing keeps the
    classes, and arithmetic gives a plain array.
    """

    classes: tuple[str, ...] | None

    def __new__(cls, indices: np.ndarray, classes: tuple[str, ...] | None) -> "ClassIndices":
        labels = np.asarray(indices).view(cls)
        labels.classes = classes
        return labels

    def __array_finalize__(self, source: Any) -> None:
        self.classes = getattr(source, "classes", None) if self.dtype.kind in "iu" else None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> tuple:
        return ClassIndices, (np.asarray(self), self.classes)

    def __repr__(self) -> str:
        return repr(np.asarray(self))
