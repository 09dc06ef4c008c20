"""How a probe's result shows itself in a notebook: as its figure, or as its table.

Declare a result as ``@dataclass(frozen=True, eq=False, repr=False)`` on one of these classes.
"""

import dataclasses
from typing import Any, ClassVar

import numpy as np
import pandas as pd

import nnprobe


class Result:
    """A result whose ``repr`` names its arrays' shapes and not their contents."""

    def __repr__(self) -> str:
        fields = {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}  # type: ignore[arg-type]
        shown = [
            f"{name}: {'×'.join(map(str, np.shape(value)))}"
            if np.ndim(value)
            else f"{name}={value}"
            for name, value in fields.items()
            if isinstance(value, np.ndarray | np.number | float | int | str)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


class ShownAsFigure(Result):
    """A result that a notebook draws with the function of `nnprobe.plot` named by ``figure``."""

    figure: ClassVar[str]

    def _repr_png_(self) -> Any:
        # nnprobe.plot is loaded on first use, so only a notebook's request brings in Matplotlib.
        return getattr(nnprobe.plot, self.figure)(self)._repr_png_()


class ShownAsTable(Result):
    """A result that a notebook, and ``print``, show as its ``table``."""

    @property
    def table(self) -> pd.DataFrame:
        """The result as a pandas table."""
        raise NotImplementedError

    def __str__(self) -> str:
        return self.table.to_string(index=False, max_rows=60, max_cols=20)

    def _repr_html_(self) -> str:
        # These two classes keep Jupyter's MathJax from reading $ in a name as mathematics.
        plain = ["tex2jax_ignore", "mathjax_ignore"]
        return self.table.to_html(index=False, max_rows=60, max_cols=20, classes=plain)
