"""XLA's executables for this processor, kept on disk beside the kernels that they call."""

import contextlib
import os
import sys
from typing import Any

import jax
import jaxlib
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.stages import Compiled, Lowered

from nnprobe.backends.cpu.compiler import disk_cache, machine
from nnprobe.backends.hardware import Hardware


def compiled(
    lowered: Lowered, options: dict[str, Any], hardware: Hardware, code_hash: str
) -> Compiled:
    """The executable from the disk, or a new one. JAX's own cache, if it is on, comes first."""
    settings = jax.config.values
    if settings["jax_compilation_cache_dir"] and settings["jax_enable_compilation_cache"]:
        return lowered.compile(options)
    software = sys.version, jax.__version__, jaxlib.__version__, os.environ.get("XLA_FLAGS")
    processor = machine.host(), os.cpu_count(), hardware.cores, hardware.devices
    entry = disk_cache.key(code_hash, options, software, sorted(settings.items()), processor)
    # This part of JAX is experimental. Whatever fails in it only costs a compilation.
    if saved := disk_cache.read(entry):
        with contextlib.suppress(Exception):
            devices = hardware.devices
            return deserialize_and_load(
                saved, lowered.in_tree, lowered.out_tree, devices[0].client, devices
            )
    executable = lowered.compile(options)
    with contextlib.suppress(Exception):
        disk_cache.write(entry, serialize(executable)[0])
    return executable
