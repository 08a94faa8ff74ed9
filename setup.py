"""Builds the Cython core."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

DIRECTIVES = {"language_level": 3, "boundscheck": False, "wraparound": False, "cdivision": True}
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]


def extensions():
    sources = sorted(Path("src/sggp/_core").glob("*.pyx"))
    return [Extension(f"sggp._core.{path.stem}", [path.as_posix()], extra_compile_args=FLAGS) for path in sources]


def compiled(modules):
    return cythonize(modules, build_dir="build", include_path=["src"], compiler_directives=DIRECTIVES)


if __name__ == "__main__":
    setup(ext_modules=compiled(extensions()))
