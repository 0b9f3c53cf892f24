"""Builds every Cython module of dspsim/kernels. All other settings are in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("dspsim/kernels")
SHARED = KERNELS / "_memoryview.c"  # generated: Cython's support code, once instead of in every module
CHECKED = os.environ.get("DSPSIM_CHECKED") == "1"  # bounds checks on every memoryview, for the sanitizer build

# Fused multiply-adds and undefined signed overflow would make the bits depend on the compiler and the CPU.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fwrapv", "-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing"]

# C sources that belong to one module. The others reach them through that module's .pxd.
C_SOURCES = {"_isa": "simd/*.c", "_plan": "pool.c"}


def extension(source: Path) -> Extension:
    c_sources = sorted(KERNELS.glob(C_SOURCES[source.stem])) if source.stem in C_SOURCES else []
    return Extension(
        f"dspsim.kernels.{source.stem}",
        [str(path) for path in (source, *c_sources)],
        depends=[str(path) for folder in {c.parent for c in c_sources} for path in folder.glob("*.h")],
        include_dirs=[str(KERNELS)],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=FLAGS,
        libraries=["m"],
        py_limited_api=True,
    )


setup(
    ext_modules=cythonize(
        [extension(source) for source in sorted(KERNELS.glob("*.pyx"))] + [extension(SHARED)],
        shared_utility_qualified_name=f"dspsim.kernels.{SHARED.stem}",
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": os.cpu_count()}},
)
