#!/usr/bin/env bash
# usage: aarch64.sh FOLDER [COMPILER_FLAGS]
# Cross-compiles dspsim from its sdist and installs it in a Python for 64-bit Arm, which FOLDER/bin/emulated-python
# starts under qemu-user. QEMU_CPU chooses the CPU. The Python on PATH needs build, pip, setuptools and Cython.
set -euo pipefail
prefix=$(realpath -m "$1")
version=3.13
cd "$(dirname "$0")/../.."

for program in micromamba qemu-aarch64; do
    command -v $program >/dev/null || { echo "cannot run: $program is not installed; see docs/testing.md" >&2; exit 1; }
done

[[ -d $prefix ]] || micromamba create -qy -p "$prefix" --platform linux-aarch64 -c conda-forge python=$version
tools=$PWD/build/tools/aarch64 # Debian 12's gcc does not know the newer CPUs
[[ -d $tools ]] || micromamba create -qy -p "$tools" -c conda-forge gcc_impl_linux-aarch64=15 sysroot_linux-aarch64=2.34
compiler=$tools/bin/aarch64-conda-linux-gnu-gcc
# -0 makes this script sys.executable, so that tests can start subprocesses.
printf '#!/usr/bin/env bash\nexec qemu-aarch64 -L %q -0 "$0" %q "$@"\n' \
    "$tools/aarch64-conda-linux-gnu/sysroot" "$prefix/bin/python$version" >"$prefix/bin/emulated-python"
chmod +x "$prefix/bin/emulated-python"

rm -rf "$prefix/dist" "$prefix/packages"
CC="'$compiler'" LDSHARED="'$compiler' -shared" _PYTHON_HOST_PLATFORM=linux-aarch64 \
    CFLAGS="-Wall -Werror -DNDEBUG ${2:-} -I'$prefix/include/python$version'" \
    python .ci/toolchains.py "$prefix/dist"
python -m pip install --quiet --no-compile --target "$prefix/packages" --python-version $version --only-binary :all: \
    --platform linux_aarch64 --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 \
    "$(echo "$prefix"/dist/*.whl)[test]"
echo "$prefix/packages" >"$prefix/lib/python$version/site-packages/dspsim.pth"
