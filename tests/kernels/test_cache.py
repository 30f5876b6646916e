import errno
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from unittest import mock

import pytest

from pixmill.kernels.cache import cached
from pixmill.kernels.cuda import compiler as cuda


@pytest.fixture
def compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("PIXMILL_CACHE_DIR", str(tmp_path))
    return mock.Mock(return_value=b"code")


def test_code_is_kept_on_a_file_system_without_locks(compiler):
    with mock.patch("fcntl.flock", side_effect=OSError(errno.ENOSYS, "no locks")):
        assert [cached("cuda", "blur", "key", compiler) for _ in range(3)] == [b"code"] * 3
    assert compiler.call_count == 1


def test_a_torn_file_is_compiled_again_and_mended(compiler, tmp_path):
    cached("cuda", "blur", "key", compiler)
    [file] = tmp_path.glob("cuda/*")
    file.write_bytes(file.read_bytes()[:-5])
    assert [cached("cuda", "blur", "key", compiler) for _ in range(3)] == [b"code"] * 3
    assert compiler.call_count == 2


@pytest.mark.parametrize("kind", ["cpu", "cuda"])
def test_a_read_only_cache_is_read_and_what_it_lacks_is_compiled(compiler, monkeypatch, kind):
    cached(kind, "blur", "key", compiler)
    writable = Path.open

    def read_only(path, mode="r", *arguments, **options):
        """As a read-only mount does; permissions would not stop root."""
        if mode != "rb":
            raise OSError(errno.EROFS, "read-only file system")
        return writable(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", read_only)
    monkeypatch.setattr("os.access", lambda *_: False)
    assert (cached(kind, "blur", "key", compiler), compiler.call_count) == (b"code", 1)
    assert (cached(kind, "blur", "other", compiler), compiler.call_count) == (b"code", 2)


def test_a_full_disk_costs_no_second_compilation(compiler):
    with mock.patch("gzip.compress", side_effect=OSError(errno.ENOSPC, "full")):
        assert cached("cuda", "blur", "key", compiler) == b"code"
    assert compiler.call_count == 1


@pytest.fixture
def compilations_with(compiler, monkeypatch):
    """How many there have been, once a new process with those packages has asked for a program."""

    def compilations(packages):
        def version(name):
            if name not in packages:
                raise metadata.PackageNotFoundError(name)
            return packages[name]

        monkeypatch.setattr(metadata, "version", version)
        assert cuda.cubin(cuda.Program("cuda/yuv.cu"), 90) == b"code"
        return compiler.call_count

    monkeypatch.setattr(cuda, "compile_cubin", compiler)
    monkeypatch.setattr(cuda, "_nvrtc_version", cuda._nvrtc_version.__wrapped__)
    return compilations


@pytest.mark.parametrize(("major", "name"), [(12, "nvidia-cuda-nvrtc-cu12"), (13, "nvidia-cuda-nvrtc")])
def test_another_nvrtc_package_compiles_again(compilations_with, major, name):
    both = {"cuda-bindings": f"{major}.9", "nvidia-cuda-nvrtc-cu12": "12.1", "nvidia-cuda-nvrtc": "13.1"}
    counts = [compilations_with(both | {name: f"{major}.{minor}"}) for minor in (1, 1, 2, 1)]
    assert counts == [1, 1, 2, 2]


def test_another_nvrtc_of_the_system_compiles_again(compilations_with, monkeypatch):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    monkeypatch.setattr(nvrtc, "nvrtcVersion", mock.Mock(side_effect=[(0, 13, 0), (0, 13, 0), (0, 13, 1)]))
    assert [compilations_with({"cuda-bindings": "13.0"}) for _ in range(3)] == [1, 1, 2]


def test_a_warm_cache_does_not_load_nvrtc(monkeypatch, tmp_path):
    pytest.importorskip("cuda.bindings.nvrtc")
    if not any(metadata.distributions(name="nvidia-cuda-nvrtc")):
        pytest.skip("NVRTC is not installed as a package")
    script = """
import sys
from pixmill.kernels.cuda.compiler import Program, cubin
assert cubin(Program("cuda/yuv.cu"), 90)
print("cuda.bindings.nvrtc" in sys.modules)"""
    monkeypatch.setenv("PIXMILL_CACHE_DIR", str(tmp_path))
    loads = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert loads == ["True\n", "False\n"]
