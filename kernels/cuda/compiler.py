"""From a .cu file and its constants to machine code, through NVRTC and a disk cache. Needs no GPU."""

import hashlib
import os
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from ..cache import cached

SOURCES = Path(__file__).parents[1]
"""Where the names of programs and of included files begin."""

# Float results are defined product by product, so nothing may be contracted.
OPTIONS = ("--std=c++17", "--fmad=false", "--device-as-default-execution-space")


class CompileError(RuntimeError):
    pass


@dataclass(frozen=True)
class Program:
    """A source file, specialised by macros that describe structure and never a sample's size."""

    file: str
    constants: tuple[tuple[str, int | str], ...] = ()
    headers: tuple[str, ...] = ()
    """They come before the file, so that other programs need not parse them."""

    @classmethod
    def of(cls, file: str, **constants: int | str) -> "Program":
        return cls(file, tuple(sorted(constants.items())))

    @property
    def name(self) -> str:
        return Path(self.file).stem

    @property
    def text(self) -> str:
        defines = (f"#define {name} {int(v) if isinstance(v, bool) else v}\n" for name, v in self.constants)
        return "".join([*defines, *(f'#include "{file}"\n' for file in (*self.headers, self.file))])


def cubin(program: Program, architecture: int) -> bytes:
    """The program for `sm_<architecture>`, compiled once per machine."""
    key = f"{_nvrtc_version()} {_sources_digest()} {OPTIONS} {program.text}"
    return cached(
        "cuda", f"{program.name}-sm{architecture}", key, lambda: compile_cubin(program, architecture)
    )


def compile_cubin(program: Program, architecture: int) -> bytes:
    from cuda.bindings import nvrtc

    def call(function: Any, *arguments: Any) -> Any:
        status, *results = function(*arguments)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise CompileError(f"{program.file}: {status.name}")
        return results[0] if results else None

    options = [*OPTIONS, f"--gpu-architecture=sm_{architecture}", f"--include-path={SOURCES}"]
    handle = call(nvrtc.nvrtcCreateProgram, program.text.encode(), b"program.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(handle, len(options), list(map(os.fsencode, options)))
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(call(nvrtc.nvrtcGetProgramLogSize, handle))
            call(nvrtc.nvrtcGetProgramLog, handle, log)
            raise CompileError(f"{program.text}\n{log.decode(errors='replace')}")
        code = bytearray(call(nvrtc.nvrtcGetCUBINSize, handle))
        call(nvrtc.nvrtcGetCUBIN, handle, code)
        return bytes(code)
    finally:
        call(nvrtc.nvrtcDestroyProgram, handle)


@cache
def _nvrtc_version() -> str:
    """Its package's, where pip installed it: loading the library to ask would slow every start."""
    try:
        is_cuda_12 = metadata.version("cuda-bindings").startswith("12.")
        return metadata.version("nvidia-cuda-nvrtc-cu12" if is_cuda_12 else "nvidia-cuda-nvrtc")
    except metadata.PackageNotFoundError:
        from cuda.bindings import nvrtc

        return str(nvrtc.nvrtcVersion()[1:])


@cache
def _sources_digest() -> str:
    files = sorted(file for file in SOURCES.rglob("*.cu*") if file.suffix in (".cu", ".cuh"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
