"""A trial of the compiler before its first use on a machine.

Wrong machine code can crash a process, so a child process runs the trial. An empty file in the
cache remembers the answer. ``python -m nnprobe.backends.cpu.self_check`` shows the details.
"""

import contextlib
import functools
import hashlib
import os
import platform
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from nnprobe.backends.cpu.axis_order import AxisOrder
from nnprobe.backends.cpu.compiler import machine
from nnprobe.backends.cpu.compiler.translation import compiled
from nnprobe.data.readers.catalogue import cache_folder

_COMMAND = ["-P", "-m", "nnprobe.backends.cpu.self_check"]
_BEGUN, _PASSED = "The trial has begun.", "The compiler agrees with XLA."
_SECONDS = 600
_STOPPED = {-getattr(signal, name, 0) for name in ("SIGHUP", "SIGINT", "SIGKILL", "SIGTERM")}


@functools.cache
def require_pass() -> None:
    """Raise an error unless the trial has passed on this machine, running it if need be."""
    name = cache_folder() / "compiler-checks" / _key()
    passed, failed = name.with_suffix(".passed"), name.with_suffix(".failed")
    if os.path.exists(passed):  # noqa: PTH110, as `Path.exists` raises in an unreadable folder
        return
    if not os.path.exists(failed):  # noqa: PTH110
        answer = passed if _passes_in_child() else failed
        with contextlib.suppress(OSError):  # Without a cache, each process runs the trial.
            answer.parent.mkdir(parents=True, exist_ok=True)
            answer.touch()
        if answer == passed:
            return
    raise RuntimeError(f"its trial failed: see `python -m {__name__}`; to retry, delete {failed}")


def _key() -> str:
    """A hash of all that decides the answer."""
    system = platform.system(), platform.release(), platform.machine(), sys.version, sys.prefix
    libraries = [version(name) for name in ("jax", "jaxlib", "llvmlite", "numpy")]
    flags = os.environ.get("XLA_FLAGS")
    digest = hashlib.sha256(repr((system, libraries, flags, machine.host())).encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:32]


def _passes_in_child() -> bool:
    """Raises an error if the child gives no answer, because it cannot start or is stopped."""
    path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    # The user's settings for JAX, such as jax_disable_jit, are no part of the trial.
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("JAX_")}
    child = subprocess.run(
        [sys.executable, *_COMMAND],
        env=inherited | {"PYTHONPATH": path, "JAX_PLATFORMS": "cpu"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_SECONDS,
    )
    if _PASSED.encode() in child.stdout:
        return True
    if _BEGUN.encode() not in child.stdout or child.returncode in _STOPPED:
        raise RuntimeError(f"its trial could not run: {child.stderr[-200:]!r}")
    return False


def _training_step(table: Array, kernel: Array, weights: Array, tokens: Array) -> tuple:
    """A little of each kind of code: lookups, random bits, a convolution, products and libm."""

    def loss(table: Array, kernel: Array, weights: Array) -> Array:
        x = table[tokens] * jax.random.bernoulli(jax.random.key(tokens[0, 0]), 0.8, (20, 5, 3))
        x = jax.lax.conv_general_dilated(x, kernel, [1], "VALID", None, None, ("NWC", "WIO", "NWC"))
        logits = jnp.tanh(x).reshape(20, -1) @ weights
        return jax.nn.logsumexp(logits, 1).mean() * 0.9 ** table[0, 0]

    return jax.value_and_grad(loss, (0, 1, 2))(table, kernel, weights)


def main() -> None:
    """Compare one step of two members with XLA's."""
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=(2, *s)).astype(np.float32) for s in ((7, 3), (2, 3, 9), (36, 37))]
    arrays = *weights, rng.integers(7, size=(2, 20, 5), dtype=np.int32)
    unoptimised = {"xla_backend_optimization_level": 0}  # It compiles four times as fast.
    by_xla = jax.jit(jax.vmap(_training_step), compiler_options=unoptimised)
    expected = jax.block_until_ready(by_xla(*arrays))
    print(_BEGUN, flush=True)
    found = jax.jit(jax.vmap(compiled(_training_step, AxisOrder(20))))(*arrays)
    jax.tree.map(
        functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-4), found, expected
    )
    print(_PASSED, flush=True)


if __name__ == "__main__":
    main()
