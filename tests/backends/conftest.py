import pytest

from nnprobe import limits
from nnprobe.backends.cpu.compiler import machine

REGISTERS = {"AVX-512": (16, 32), "AVX2": (8, 16), "NEON": (4, 32)}


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(limits, "cores", lambda: 2)


@pytest.fixture(params=REGISTERS)
def any_registers(request, monkeypatch):
    """Code is written as for another processor's registers, and LLVM fits it to this one."""
    lanes, registers = REGISTERS[request.param]
    other = machine.host()._replace(lanes=lanes, registers=registers)
    monkeypatch.setattr(machine, "host", lambda: other)
    return other
