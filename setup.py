"""Builds every Cython module of dspsim/kernels. All other settings are in pyproject.toml."""

import compileall
import hashlib
import os
import shutil
import sysconfig
from pathlib import Path

import Cython
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

KERNELS = Path("dspsim/kernels")
SHARED = KERNELS / "_memoryview.c"  # generated: Cython's support code, once instead of in every module
CHECKED = os.environ.get("DSPSIM_CHECKED") == "1"  # bounds checks on every memoryview, for the sanitizer build
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}

# Fused multiply-adds and undefined signed overflow would make the bits depend on the compiler and the CPU.
FLAGS = ["-ffp-contract=off", "-fwrapv", "-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing"]
FLAGS += ["-O1", "-g1"] if CHECKED else ["-O3", "-g0"]

FOR_WINDOWS = sysconfig.get_platform().startswith("win")  # also in a cross build, which sets _PYTHON_HOST_PLATFORM
if FOR_WINDOWS:  # there, gcc spills AVX registers as if the stack were aligned to 32 bytes, and it is aligned to 16
    FLAGS += ["-DMS_WIN64", "-DNDEBUG", "-Wa,-muse-unaligned-vector-move"]
NEEDS_MINGW = (
    "dspsim's kernels use GCC's vector extensions, which MSVC lacks. Install a wheel of dspsim, or put MinGW-w64's gcc "
    "for the UCRT on PATH (MSYS2's package is mingw-w64-ucrt-x86_64-gcc) and build again."
)

# C sources that belong to one module. The others reach them through that module's .pxd.
C_SOURCES = {"_isa": "simd/*.c", "_plan": "engine/pool.c"}


def extension(source: Path) -> Extension:
    c_sources = sorted(KERNELS.glob(C_SOURCES[source.stem])) if source.stem in C_SOURCES else []
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(path) for path in (source, *c_sources)],
        include_dirs=[str(KERNELS)],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=FLAGS,
        # On Windows: the stable ABI's library, the system's maths before MinGW's own, and no DLL of MinGW's.
        libraries=["python3", "ucrt", "pthread"] if FOR_WINDOWS else ["m"],
        extra_link_args=["-static", "-s"] if FOR_WINDOWS else [],
        py_limited_api=True,
    )


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class BuildChanged(build_ext):
    """Keeps each module under a digest of all that goes into it, and builds only those that it does not have.

    Time stamps would not do: each `pip install` brings a new Cython and an empty build folder.
    """

    def run(self) -> None:
        if os.name == "nt":
            self.compiler = self.compiler or "mingw32"
            if self.compiler == "msvc" or not ("CC" in os.environ or shutil.which("gcc")):
                raise PlatformError(NEEDS_MINGW)
        super().run()
        if self.editable_mode:  # as pip does for other installs; without bytecode, a command starts twice as slowly
            compileall.compile_dir("dspsim", quiet=1)

    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + ".pyd" if FOR_WINDOWS else super().get_ext_filename(fullname)

    def get_libraries(self, module: Extension) -> list[str]:
        """For MinGW, setuptools would add the library of this one version of Python."""
        return module.libraries if FOR_WINDOWS else super().get_libraries(module)

    def build_extensions(self) -> None:
        headers = [path.read_bytes() for path in sorted(KERNELS.rglob("*")) if path.suffix in (".h", ".pxd")]
        translator = digest(Cython.__version__, DIRECTIVES)
        common = digest(translator, self.compiler.compiler_so, self.compiler.linker_so, FLAGS, headers)
        self.kept = {}
        for module in self.extensions:
            sources = [Path(source).read_bytes() for source in module.sources if Path(source) != SHARED]
            name = f"{module.name}.{digest(common, module.define_macros, module.libraries, sources)}"
            self.kept[module.name] = Path("build/modules", name)

        if missing := {module.name: module for module in self.extensions if not self.kept[module.name].exists()}:
            for translated in cythonize(
                list(missing.values()),
                shared_utility_qualified_name=f"dspsim.kernels.{SHARED.stem}",
                build_dir=f"build/cython/{translator}",
                compiler_directives=DIRECTIVES,
                nthreads=self.parallel,
            ):
                missing[translated.name].sources = translated.sources
        self.force = True
        super().build_extensions()

    def build_extension(self, module: Extension) -> None:
        built, kept = Path(self.get_ext_fullpath(module.name)), self.kept[module.name]
        if kept.exists():
            built.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(kept, built)
        else:
            super().build_extension(module)
            kept.parent.mkdir(parents=True, exist_ok=True)
            os.replace(shutil.copy(built, f"{kept}.part"), kept)


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(
        ext_modules=[extension(source) for source in [*sorted(KERNELS.rglob("*.pyx")), SHARED]],
        cmdclass={"build_ext": BuildChanged},
        options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": os.cpu_count()}},
    )
