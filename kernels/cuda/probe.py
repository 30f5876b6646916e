"""Ask the driver what GPUs there are, without importing CuPy or making a context."""

import ctypes
import os
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

OLDEST_ARCHITECTURE = 75
_MAJOR, _MINOR, _SHARED_BYTES_OPT_IN = 75, 76, 97  # CUdevice_attribute


class NoGpu(Exception):
    """Why no GPU can be used, with the mend."""


class OldDriver(NoGpu):
    """There is a GPU, and whoever runs on the CPU here would want to know."""


@dataclass(frozen=True)
class Gpu:
    index: int
    name: str
    architecture: int
    """The compute capability, as in sm_90."""
    shared_bytes: int
    """The most shared memory that one block can have."""


@cache
def find_gpus() -> tuple[Gpu, ...]:
    (driver, version), count = _load_driver(), ctypes.c_int()
    if status := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
        raise NoGpu(
            f"the NVIDIA driver finds no device (status {status:d}); see nvidia-smi and CUDA_VISIBLE_DEVICES"
        )
    _check_packages(version)
    gpus = tuple(_describe(driver, index) for index in range(count.value))
    if gpus[0].architecture < OLDEST_ARCHITECTURE:
        raise NoGpu(f"the {gpus[0].name} is older than Turing (sm_{OLDEST_ARCHITECTURE})")
    return gpus


def check_installation() -> None:
    """Raises those of `find_gpus`'s errors that show without the time that the driver takes to start."""
    _check_packages(_load_driver()[1])


def _load_driver() -> tuple[ctypes.CDLL, int]:
    """With its version of CUDA, as 12040 for 12.4."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        raise NoGpu("no NVIDIA driver is installed") from None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    if version.value < 12000:
        raise OldDriver("the NVIDIA driver is older than CUDA 12; update it")
    return driver, version.value


def _check_packages(version: int) -> None:
    if not all(map(find_spec, ("cupy", "cuda", "cuda.bindings"))):
        extra = "gpu" if version >= 13000 else "gpu-cuda12"
        raise NoGpu(f"the GPU packages are missing; add them with: pip install 'pixmill[{extra}]'")
    if version < 13000 and _is_installed("cupy-cuda13x"):
        raise OldDriver(
            f"the NVIDIA driver is for CUDA 12.{version % 1000 // 10}, and the extra `gpu` needs 13; "
            "update it, or run: pip uninstall cupy-cuda13x && pip install 'pixmill[gpu-cuda12]'"
        )


def _is_installed(distribution: str) -> bool:
    from importlib import metadata

    return any(metadata.distributions(name=distribution))


def _describe(driver: ctypes.CDLL, index: int) -> Gpu:
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    driver.cuDeviceGet(ctypes.byref(device), index)
    driver.cuDeviceGetName(name, len(name), device)

    def attribute(number: int) -> int:
        value = ctypes.c_int()
        driver.cuDeviceGetAttribute(ctypes.byref(value), number, device)
        return value.value

    architecture = 10 * attribute(_MAJOR) + attribute(_MINOR)
    return Gpu(index, name.value.decode(), architecture, attribute(_SHARED_BYTES_OPT_IN))
