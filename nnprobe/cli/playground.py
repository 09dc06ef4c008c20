"""The ``playground`` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import nnprobe as nnp


def playground(
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path(
        "playground.html"
    ),
) -> None:
    """Write a page on which sixteen networks learn live in the browser."""
    print(f"Open {nnp.playground(out).resolve()} in a browser.")
