"""The software and hardware that a sweep ran on, for its manifest."""

import platform
from importlib.metadata import version
from typing import Any

import nnprobe
from nnprobe.backends.hardware import Hardware


def describe(hardware: Hardware, backend: str, processes: int) -> dict[str, Any]:
    """Library versions, the backend and the device."""
    libraries = {name: version(name) for name in ("jax", "jaxlib", "flax", "optax", "numpy")}
    return {
        "versions": {"nnprobe": nnprobe.__version__, "python": platform.python_version()}
        | libraries,
        "backend": backend,
        "device": {
            "platform": hardware.devices[0].platform,
            "kind": hardware.devices[0].device_kind,
            "count": len(hardware.devices),
            "cores": hardware.cores,
            "machine": platform.machine(),
            "processes": processes,
        },
    }
