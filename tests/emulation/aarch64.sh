#!/usr/bin/env bash
# usage: aarch64.sh FOLDER
# Cross-compiles dspsim from its sdist and installs it in a Python for 64-bit Arm, which FOLDER/bin/emulated-python
# starts under qemu-user. QEMU_CPU chooses the CPU. The Python on PATH needs build, pip, setuptools and Cython.
set -euo pipefail
prefix=$(realpath -m "$1")
version=3.13
cd "$(dirname "$0")/../.."

for program in micromamba qemu-aarch64 aarch64-linux-gnu-gcc; do
    command -v $program >/dev/null || { echo "cannot run: $program is not installed; see docs/testing.md" >&2; exit 1; }
done

[[ -d $prefix ]] || micromamba create -qy -p "$prefix" --platform linux-aarch64 -c conda-forge python=$version
libraries=$(dirname "$(aarch64-linux-gnu-gcc -print-file-name=libc.so.6)")
# -0 makes this script sys.executable, so that tests can start subprocesses.
printf '#!/usr/bin/env bash\nexec qemu-aarch64 -L %q -0 "$0" %q "$@"\n' \
    "$(realpath "$libraries/..")" "$prefix/bin/python$version" >"$prefix/bin/emulated-python"
chmod +x "$prefix/bin/emulated-python"

rm -rf "$prefix/dist" "$prefix/packages"
CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" _PYTHON_HOST_PLATFORM=linux-aarch64 \
    CFLAGS="-Wall -Werror -DNDEBUG -I'$prefix/include/python$version'" \
    python -m build --no-isolation --outdir "$prefix/dist"
python -m pip install --quiet --no-compile --target "$prefix/packages" --python-version $version --only-binary :all: \
    --platform linux_aarch64 --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 \
    "$(echo "$prefix"/dist/*.whl)[test]"
echo "$prefix/packages" >"$prefix/lib/python$version/site-packages/dspsim.pth"
