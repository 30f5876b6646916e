"""The GPU's verdict on a scan, against libjpeg-turbo's."""

import io

import numpy as np
import pytest
import simplejpeg
from PIL import Image

pytestmark = pytest.mark.gpu


def verdicts(files):
    import cupy

    from pixmill.kernels.cuda.jpeg.audit import audit

    memory, lengths = cupy.asarray(np.frombuffer(b"".join(files), np.uint8)), np.array(list(map(len, files)))
    return audit(memory.data.ptr + lengths.cumsum() - lengths, lengths).get().tolist()


def random_file(random):
    height, width = random.integers(1, 200, 2)
    pixels = np.indices((height, width, 3)).sum(axis=0) + random.integers(0, 40, (height, width, 3))
    image, file = Image.fromarray(pixels.astype(np.uint8)).convert(random.choice(["L", "RGB"])), io.BytesIO()
    image.save(
        file,
        "JPEG",
        quality=int(random.integers(5, 96)),
        subsampling=int(random.integers(3)) if image.mode == "RGB" else 0,
        restart_marker_blocks=int(random.choice([0, 0, 1, 5])),
        optimize=random.random() < 0.5,
    )
    return file.getvalue()


def with_a_gap(file, random):
    start = random.integers(file.index(b"\xff\xda") + 14, len(file))
    return file[:start] + file[:-2][start + random.choice([1, 50, len(file)]) :] + b"\xff\xd9"


def libjpeg_accepts(file):
    try:
        simplejpeg.decode_jpeg(file, strict=True)
    except ValueError:
        return False
    return True


def test_sound_files_are_whole():
    random = np.random.default_rng(0)
    assert all(verdicts([random_file(random) for _ in range(60)]))


def test_what_libjpeg_refuses_is_not_whole():
    random = np.random.default_rng(1)
    damaged = [with_a_gap(random_file(random), random) for _ in range(90)]
    refused = [file for file in damaged if not libjpeg_accepts(file)]
    assert len(refused) > 45
    assert not any(verdicts(refused))
