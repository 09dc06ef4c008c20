"""The ``nnprobe`` command. It imports JAX only once a command runs, so that help is quick."""

import gc
import io
import sys
import warnings
from typing import Any

from nnprobe.cli.commands import app
from nnprobe.cli.playground import playground
from nnprobe.data.options import on_command_line
from nnprobe.errors import NnprobeError

app.command()(playground)


def main() -> None:
    """Run the command. Bad input ends it with a short message and a non-zero status."""
    warnings.showwarning = _show_warning
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack a class name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports and tracing make millions of objects that live on, and collecting costs a second.
    gc.set_threshold(500_000, 100)
    spelling = on_command_line.set(True)
    try:
        app(prog_name="nnprobe")
    except (NnprobeError, OSError, MemoryError) as error:
        sys.exit(f"nnprobe: {str(error) or 'Out of memory.'}")
    finally:
        on_command_line.reset(spelling)
        gc.freeze()  # So does the last collection, at exit.


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"nnprobe: warning: {message}", file=sys.stderr)
