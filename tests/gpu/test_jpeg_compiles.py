"""The JPEG kernels compile for the oldest and a recent GPU. Needs NVRTC, but no device."""

import pytest

from pixmill.kernels.cuda.compiler import Program, compile_cubin

PROGRAMS = [
    Program.of("cuda/jpeg/encoder.cu", CHANNELS=1, SUBSAMPLED=False),
    Program.of("cuda/jpeg/encoder.cu", CHANNELS=3, SUBSAMPLED=False),
    Program.of("cuda/jpeg/encoder.cu", CHANNELS=3, SUBSAMPLED=True),
    Program.of("cuda/jpeg/audit.cu", THREADS=1024),
    Program.of("cuda/jpeg/turn.cu", CHANNELS=1),
    Program.of("cuda/jpeg/turn.cu", CHANNELS=3),
]


@pytest.mark.parametrize("architecture", [75, 90])
@pytest.mark.parametrize("program", PROGRAMS)
def test_compiles(program, architecture):
    pytest.importorskip("cuda.bindings.nvrtc")
    assert compile_cubin(program, architecture).startswith(b"\x7fELF")
