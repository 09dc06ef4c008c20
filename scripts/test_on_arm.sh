#!/usr/bin/env bash
# Runs the backends' tests on an emulated Arm processor. Arguments go to pytest.
# It needs micromamba, and Debian's qemu-user and libc6-arm64-cross.
set -euo pipefail
cd "$(dirname "$0")/.."
arm=${ARM_ENV:-$PWD/.venv/arm}

if [ ! "$arm/bin/emulated" -nt pyproject.toml ]; then
  micromamba create --yes --quiet --prefix "$arm" --platform linux-aarch64 -c conda-forge python=3.12
  python3 -m venv "$arm/tools"
  "$arm/tools/bin/pip" install --quiet uv
  "$arm/tools/bin/uv" pip install --quiet --python "$arm/tools/bin/python" --python-version 3.12 \
    --python-platform aarch64-manylinux_2_36 --target "$arm/lib/python3.12/site-packages" \
    . hypothesis pytest
  # Python takes this script for its executable, so child processes are emulated too.
  cat >"$arm/bin/emulated" <<END
#!/bin/sh
exec qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -0 "\$0" "$arm/bin/python3.12" "\$@"
END
  chmod +x "$arm/bin/emulated"
fi

unset PYTHONDONTWRITEBYTECODE
export PYTHONPATH=$PWD
# XLA's own products crash under the emulator if they go through the YNNPACK library.
export XLA_FLAGS=--xla_cpu_experimental_ynn_fusion_type=
[ $# -gt 0 ] || set -- tests/backends -m 'not slow' -k 'not AVX'
exec "$arm/bin/emulated" -m pytest "$@"
