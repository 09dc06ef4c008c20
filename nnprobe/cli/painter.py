"""A second process that draws the command's figures.

Matplotlib holds Python's lock, so in a thread it would take turns with the report's probes. The
process does its imports while the command does its own, when a core is idle. It is only a
shortcut: whatever it does not draw, for any reason, the command draws itself.
"""

import contextlib
import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator

from nnprobe import limits

# Takes a pickled `Drawing`, and gives its PNG, or None. One thread at a time may call it.
Painter = Callable[[bytes], bytes | None]

_COMMAND = "-P", "-c", "from nnprobe.cli.painter import serve; serve()"
_ENVIRONMENT = {"JAX_PLATFORMS": "cpu", "OPENBLAS_NUM_THREADS": "1"}


@contextlib.contextmanager
def running(*, is_wanted: bool = True) -> Iterator[Painter | None]:
    """A painter for the length of the block. None if there is no second core, or no process."""
    process = None
    if is_wanted and limits.cores() > 1:
        with contextlib.suppress(OSError):
            process = subprocess.Popen(
                [sys.executable, *_COMMAND],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
    if process is None:
        yield None
        return

    def paint(drawing: bytes) -> bytes | None:
        assert process.stdin and process.stdout
        try:
            pickle.dump(drawing, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except Exception:
            process.kill()  # A late answer must not be taken for the next figure's.
            process.stdout.close()
            return None

    try:
        yield paint
    finally:
        process.kill()
        with contextlib.suppress(OSError), process:  # This closes the pipes, and waits.
            pass


def serve() -> None:
    """Answer each drawing on the standard input, until the command ends and so closes that."""
    gc.disable()
    import scipy.special  # noqa: F401  # For intervals.

    from nnprobe import plot
    from nnprobe.cli.figures import png

    figure, ax = plot.subplots(size=(1, 1))
    plot.heading(ax, "Load", "the fonts.")
    png(figure)
    gc.freeze()
    gc.enable()
    while True:  # It ends in an EOFError.
        drawing, answer = pickle.load(sys.stdin.buffer), None
        with contextlib.suppress(Exception):
            answer = pickle.loads(drawing).png()
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
