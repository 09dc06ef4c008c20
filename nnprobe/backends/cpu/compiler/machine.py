"""This processor, and LLVM's translation of code for it."""

import functools
import os
import re
from typing import NamedTuple

from llvmlite import binding as llvm

from nnprobe.models import disk_cache


class Machine(NamedTuple):
    """A processor by LLVM's names, and its vector registers, each of ``lanes`` floats."""

    name: str
    features: str
    lanes: int
    registers: int

    @property
    def gains_from_bfloat16(self) -> bool:
        """Whether it multiplies `pairs` as fast as floats. That is known only of AMD's."""
        return "+avx512bf16" in self.features and self.name.startswith("znver") and self.lanes == 16


# What LLVM may call of its own accord: the C library, and Windows' probe of a large stack frame.
LIBRARY_CALLS = "powf", "rintf", "sqrtf", "memcpy", "memmove", "memset", "__chkstk"
_OPTIONS = {"opt": 1, "jit": True}
# Older x86 processors, by LLVM's name for the newest instructions that they have.
_OLDER = {
    "sse4.2": Machine("nehalem", "", 4, 16),
    "avx": Machine("sandybridge", "", 8, 16),
    "avx2": Machine("haswell", "", 8, 16),
}


@functools.cache
def host() -> Machine:
    """The processor that this process runs on, or an older one if XLA is limited to that."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    for limit in re.findall(r"--xla_cpu_max_isa=(\w+)", os.environ.get("XLA_FLAGS", ""))[-1:]:
        if (newest := limit.lower().replace("_", ".")) in _OLDER and features.get(newest):
            return _OLDER[newest]
    lanes, registers = (
        (16, 32) if features.get("avx512f")
        else (8, 16) if features.get("avx")
        else (4, 16) if features.get("sse2")
        else (4, 32)
    )  # fmt: skip
    return Machine(llvm.get_host_cpu_name(), features.flatten(), lanes, registers)


def load(source: str, function: str) -> int:
    """Compile a module of LLVM's assembly language, and give one function's address.

    The function's name must be new. Its code stays for as long as the process lives.

    Raises:
        OSError: The code calls a function that this process lacks. LLVM would abort the process.
    """
    engine, target = _engine(), _target(host())
    entry = disk_cache.key(source, host(), target.triple, llvm.llvm_version_info, _OPTIONS)
    if (image := disk_cache.read(entry)) is None:
        with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
            module.triple, module.data_layout = target.triple, str(target.target_data)
            module.verify()
            disk_cache.write(entry, image := target.emit_object(module))
    needed = re.findall(r"\bdeclare [^@\n]*@(?!llvm\.)([\w.]+)", source)
    for name in needed + [name for name in LIBRARY_CALLS if name.encode() in image]:
        if not (llvm.address_of_symbol(name) or engine.get_function_address(name)):
            raise OSError(f"The compiled code calls {name}, which this process lacks.")
    engine.add_object_file(llvm.ObjectFileRef.from_data(image))
    engine.finalize_object()
    address = engine.get_function_address(function)
    assert address
    return address


@functools.cache
def _engine() -> llvm.ExecutionEngine:
    """The engine takes ownership of its target, so it gets a new one."""
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target.__wrapped__(host()))


@functools.cache
def _target(machine: Machine) -> llvm.TargetMachine:
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(machine.name, machine.features, **_OPTIONS)
