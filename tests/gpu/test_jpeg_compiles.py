"""The JPEG kernels compile for the oldest and a recent GPU. Needs NVRTC, but no device."""

import pytest

from pixmill.kernels.cuda.compiler import Program, compile_cubin
from pixmill.kernels.cuda.jpeg.decoder import DECODER


@pytest.mark.parametrize("architecture", [75, 90])
@pytest.mark.parametrize(
    "program",
    [
        Program.of("cuda/jpeg/encoder/encoder.cu", CHANNELS=1, SUBSAMPLED=False),
        Program.of("cuda/jpeg/encoder/encoder.cu", CHANNELS=3, SUBSAMPLED=False),
        Program.of("cuda/jpeg/encoder/encoder.cu", CHANNELS=3, SUBSAMPLED=True),
        DECODER,
    ],
)
def test_compiles(program, architecture):
    pytest.importorskip("cuda.bindings.nvrtc")
    assert compile_cubin(program, architecture).startswith(b"\x7fELF")
