"""How XLA calls a handler: the structures of ``xla/ffi/api/c_api.h``, as offsets in bytes."""

VERSION = 0, 3  # of the interface. XLA supports each for at least twelve months.
EXTENSION, ARGUMENTS, RESULTS = 8, 72, 112  # in XLA_FFI_CallFrame
DATA = 24  # in XLA_FFI_Buffer
EXTENSION_TYPE, METADATA = 8, 24  # in XLA_FFI_Metadata_Extension
API_VERSION = 8  # in XLA_FFI_Metadata
API_VERSION_SIZE = 24
METADATA_TYPE = 1


def entry(name: str) -> str:
    """A handler that calls ``@run``. XLA's first call only asks for the interface's version."""
    major, minor = VERSION
    version = f"{{i64 {API_VERSION_SIZE}, ptr null, i32 {major}, i32 {minor}}}"
    return f"""
define ptr @{name}(ptr %frame) nounwind {{
  %to_extension = getelementptr i8, ptr %frame, i64 {EXTENSION}
  %extension = load ptr, ptr %to_extension
  %is_extended = icmp ne ptr %extension, null
  br i1 %is_extended, label %extended, label %call
extended:
  %to_type = getelementptr i8, ptr %extension, i64 {EXTENSION_TYPE}
  %type = load i32, ptr %to_type
  %is_question = icmp eq i32 %type, {METADATA_TYPE}
  br i1 %is_question, label %answer, label %call
answer:
  %to_metadata = getelementptr i8, ptr %extension, i64 {METADATA}
  %metadata = load ptr, ptr %to_metadata
  %to_version = getelementptr i8, ptr %metadata, i64 {API_VERSION}
  store {{i64, ptr, i32, i32}} {version}, ptr %to_version
  ret ptr null
call:
  call void @run(ptr %frame)
  ret ptr null
}}
"""
