"""Our code's contracts with XLA's header, with LLVM and with the process that loads it."""

import re
import shutil
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import jaxlib
import numpy as np
import pytest
from compiling import numbers, rewritten
from llvmlite import binding as llvm

from nnprobe.backends.cpu.compiler import call_frame, handler, machine

IN_C = {
    "offsetof(XLA_FFI_CallFrame, extension_start)": call_frame.EXTENSION,
    "offsetof(XLA_FFI_CallFrame, args.args)": call_frame.ARGUMENTS,
    "offsetof(XLA_FFI_CallFrame, rets.rets)": call_frame.RESULTS,
    "offsetof(XLA_FFI_Buffer, data)": call_frame.DATA,
    "offsetof(XLA_FFI_Metadata_Extension, extension_base.type)": call_frame.EXTENSION_TYPE,
    "offsetof(XLA_FFI_Metadata_Extension, metadata)": call_frame.METADATA,
    "offsetof(XLA_FFI_Metadata, api_version)": call_frame.API_VERSION,
    "sizeof(XLA_FFI_Api_Version)": call_frame.API_VERSION_SIZE,
    "offsetof(XLA_FFI_Api_Version, major_version)": 16,
    "offsetof(XLA_FFI_Api_Version, minor_version)": 20,
    "XLA_FFI_Extension_Metadata": call_frame.METADATA_TYPE,
    "XLA_FFI_API_MAJOR": call_frame.VERSION[0],
    f"XLA_FFI_API_MINOR >= {call_frame.VERSION[1]}": 1,
}


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_the_offsets_are_those_of_jaxlibs_header():
    lines = ['#include "xla/ffi/api/c_api.h"']
    lines += [f'static_assert(({what}) == {ours}, "{what}");' for what, ours in IN_C.items()]
    include = Path(jaxlib.__file__).parent / "include"
    command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{include}", "-xc++", "-"]
    result = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_missing_function_is_an_error():
    source = (
        "declare void @nowhere()\ndefine void @calls_nowhere() {\ncall void @nowhere()\nret void\n}"
    )
    with pytest.raises(OSError, match="calls nowhere"):
        machine.load(source, "calls_nowhere")


def test_a_missing_function_that_llvm_calls_by_itself_is_an_error(monkeypatch):
    monkeypatch.setattr(llvm, "address_of_symbol", lambda name: None)
    monkeypatch.setattr(llvm.ExecutionEngine, "get_function_address", lambda *_: 0)
    with pytest.raises(Exception, match="calls powf"):
        jax.jit(rewritten(lambda x: x**1.2345))(np.float32(2))


@pytest.mark.parametrize(
    ("triple", "processor"),
    [
        ("x86_64-unknown-linux-gnu", "x86-64"),
        ("x86_64-pc-windows-msvc", "haswell"),
        ("aarch64-unknown-linux-gnu", "generic"),
        ("arm64-apple-darwin", "apple-m1"),
    ],
)
def test_on_other_systems_llvm_calls_only_functions_that_we_look_for(triple, processor):
    def function(x):
        y = jnp.exp(x @ x.T) + jnp.log(x).max() + jnp.sqrt(x[:, :1]) + x[0, 0] ** x[0, 1]
        return jnp.pad(jnp.minimum(jnp.tanh(y), y.T), 3).astype(int), x[0, :3].max(), y.argmax(0)

    with handler.postponed() as sources:
        jax.jit(rewritten(function)).lower(numbers((19, 30)))
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(triple).create_target_machine(
        processor, opt=1, codemodel="small"
    )
    ((name, source),) = sources.items()
    module = llvm.parse_assembly(handler._module(name, source))
    module.triple, module.data_layout = triple, str(target.target_data)
    calls = re.findall(r"^\s*(?:callq|bl|jmp|b)\s+_*(\w+)", target.emit_assembly(module), re.M)
    outside = {call for call in calls if not re.match(r"LBB|nnprobe_|run$", call)}
    assert {"powf"} <= outside <= {name.lstrip("_") for name in machine.LIBRARY_CALLS}
