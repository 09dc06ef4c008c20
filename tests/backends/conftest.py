import pytest

from nnprobe.backends.cpu.compiler import machine


@pytest.fixture(params=[(16, 32), (8, 16), (4, 32)], ids=["AVX-512", "AVX2", "NEON"])
def any_registers(request, monkeypatch):
    """Code is written as for another processor's registers, and LLVM fits it to this one."""
    other = machine.host()._replace(lanes=request.param[0], registers=request.param[1])
    monkeypatch.setattr(machine, "host", lambda: other)
    return other
