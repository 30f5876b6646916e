"""Whole runs on the GPU, against the same runs on the CPU."""

import io

import numpy as np
import pytest
from made_profiles import ADOBE, GREY, P3, SCANNER
from PIL import Image

from pixmill.engine import run
from pixmill.engine.devices.gpu.service import GpuService

pytestmark = pytest.mark.gpu

SIZES = [(96, 128), (131, 97), (65, 257)]
KINDS = {"grey": ("L", -1), "444": ("RGB", 0), "422": ("RGB", 1), "420": ("RGB", 2)}


def photo(height=96, width=128, mode="RGB", format="JPEG", orientation=1, **settings):
    """A file that is different under every turn and mirror."""
    y, x = np.indices((height, width))
    planes = [30 + 150 * x / width, 40 + 150 * y / height, 128 + 80 * np.sin(x / 11) * np.cos(y / 17)]
    pixels = np.dstack(planes) + np.random.default_rng([height, width]).integers(0, 8, (height, width, 3))
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.fromarray(pixels.astype(np.uint8)).convert(mode).save(file, format, exif=exif, **settings)
    return file.getvalue()


def every_kind():
    return {
        f"{kind}-{height}x{width}-{orientation}.jpg": photo(
            height, width, mode, orientation=orientation, subsampling=subsampling
        )
        for kind, (mode, subsampling) in KINDS.items()
        for height, width in SIZES
        for orientation in range(1, 9)
    }


@pytest.fixture
def both(tmp_path):
    """Runs on each device. Returns the GPU's summary, and each device's outputs by name."""

    def both(files, steps=(), **options):
        (tmp_path / "in").mkdir()
        for name, data in files.items():
            (tmp_path / "in" / name).write_bytes(data)
        outputs = []
        for device in ("cpu", "gpu"):
            summary = run(tmp_path / "in", tmp_path / device, steps, device, workers=2, **options)
            outputs.append({path.name: path.read_bytes() for path in (tmp_path / device).glob("[!.]*")})
        assert not summary.stopped
        return summary, *outputs

    return both


@pytest.fixture
def gpu_decoded(monkeypatch):
    """For each JPEG file sent to the GPU, whether it was decoded there."""
    decoded, serve = [], GpuService.serve

    def watched(self, request, arena):
        reply = serve(self, request, arena)
        is_decoded = dict(zip(request.rows, reply.results["is_decoded"], strict=True))
        decoded.extend(is_decoded[n] for n in np.flatnonzero(request.is_file))
        return reply

    monkeypatch.setattr(GpuService, "serve", watched)
    return decoded


@pytest.mark.parametrize(
    ("steps", "options"),
    [
        ("resize:short=64 equalize blur:5 crop:56", {}),
        ("equalize blur:5", {"quality": 100, "full_chroma": True}),
        ("resize:short=64 cmn:56:preset=imagenet:dtype=float16", {"color": "rgb"}),
        ("resize:long=77 filter:sharpen", {"format": "png", "exact": True}),
    ],
)
def test_the_gpu_writes_the_cpus_files(both, steps, options):
    files = dict(list(every_kind().items())[::5]) | {"other.png": photo(format="PNG")}
    summary, on_cpu, on_gpu = both(files, steps.split(), **options)
    assert (summary.done, len(on_gpu)) == (len(files), len(files))
    assert [name for name in on_cpu if on_cpu[name] != on_gpu[name]] == []


@pytest.mark.parametrize("color", ["auto", "rgb"])
def test_gpu_decoding_gives_the_cpus_pixels(both, gpu_decoded, color):
    files = every_kind()
    _, on_cpu, on_gpu = both(files | {"other.png": photo(format="PNG")}, format="npy", color=color)
    assert gpu_decoded == [True] * len(files)
    assert on_cpu == on_gpu


@pytest.mark.parametrize("as_stored", [False, True])
def test_profiles_are_applied_to_what_the_gpu_decodes(both, gpu_decoded, as_stored):
    profiles = [("RGB", P3), ("RGB", None), ("RGB", ADOBE), ("RGB", SCANNER), ("L", GREY)]
    files = {}
    for number, (mode, icc) in enumerate(profiles):
        files[f"{number}.jpg"] = photo(40, 300, mode, orientation=6, icc_profile=icc)
    _, on_cpu, on_gpu = both(files, ["flip:x"], format="npy", color="rgb", as_stored=as_stored)
    assert gpu_decoded == [True] * len(files)
    assert on_cpu == on_gpu
    assert (on_gpu["0.npy"] == on_gpu["1.npy"]) == as_stored


def test_tiny_and_wide_files_are_decoded_on_the_gpu(both, gpu_decoded):
    files = {f"{h}x{w}.jpg": photo(h, w, subsampling=0) for h, w in [(1, 1), (3, 5), (9, 20000), (96, 128)]}
    _, on_cpu, on_gpu = both(files, format="npy")
    assert gpu_decoded == [True] * len(files) and on_cpu == on_gpu


@pytest.mark.parametrize("side", [3, 10, 20, 40])
def test_drafts_are_the_cpus(both, gpu_decoded, side):
    files = dict(list(every_kind().items())[::5]) | {"tiny.jpg": photo(6, 6)}
    summary, on_cpu, on_gpu = both(files, [f"resize:short={side}"], format="npy", draft=True)
    assert summary.done == len(files) and on_cpu == on_gpu
    assert all(gpu_decoded) and len(gpu_decoded) >= len(files) - 1


def test_truncated_files_fail(both):
    whole = photo()
    summary, _, on_gpu = both(
        {"whole.jpg": whole, "half.jpg": whole[: len(whole) // 2], "head.jpg": whole[:200]}
    )
    assert sorted(failure.source for failure in summary.failures) == ["half.jpg", "head.jpg"]
    assert list(on_gpu) == ["whole.jpg"]


def test_damaged_scans_fail_though_they_end_well(both):
    files = {"whole.jpg": photo()}
    for name, whole in {"plain": photo(), "restarts": photo(restart_marker_rows=1)}.items():
        half, end = len(whole) // 2, whole[-2:]
        files[f"{name}-half.jpg"], files[f"{name}-tail.jpg"] = whole[:half] + end, whole[:-9] + end
        files[f"{name}-hole.jpg"] = whole[:half] + whole[half + 400 :]
    _, on_cpu, on_gpu = both(files, format="npy")
    assert list(on_cpu) == list(on_gpu) == ["whole.npy"]


def test_restarts_own_codes_and_appended_pictures_stay_on_the_gpu(both, gpu_decoded):
    files = {
        "restarts.jpg": photo(restart_marker_blocks=5),
        "progressive.jpg": photo(progressive=True),
        "codes.jpg": photo(optimize=True),
        "appended.jpg": photo() + photo(200, 300, "L"),
        "large.jpg": photo(1500, 2000, quality=98),
    }
    _, on_cpu, on_gpu = both(files, format="npy")
    assert gpu_decoded == [True] * len(files)
    assert on_cpu == on_gpu


def test_unusual_files_go_to_the_cpu(both, gpu_decoded):
    padded = photo()[:-2] + bytes(9) + b"\xff\xd9"
    summary, on_cpu, on_gpu = both({"padded.jpg": padded, "inks.jpg": photo(mode="CMYK")})
    assert (summary.done, gpu_decoded) == (2, [False])
    assert on_cpu == on_gpu


def test_files_that_keep_their_coding_are_still_decoded(both, gpu_decoded):
    files = {"a.jpg": photo(), "b.jpg": photo(progressive=True), "grey.jpg": photo(mode="L")}
    _, on_cpu, on_gpu = both(files | {"cut.jpg": photo()[:-300] + b"\xff\xd9"})
    for name, data in files.items():
        assert on_gpu[name].endswith(data[data.index(b"\xff\xdb") :])
    assert on_cpu == on_gpu and len(on_gpu) == 3 and any(gpu_decoded)


def test_a_batch_that_does_not_fit_is_halved(both, monkeypatch):
    from pixmill.kernels.cuda import passes

    sizes, unlimited = [], passes.run

    def limited(plan, *rest, **options):
        sizes.append(len(plan[-1].shapes))
        if sizes[-1] > 1:
            raise MemoryError
        return unlimited(plan, *rest, **options)

    monkeypatch.setattr(passes, "run", limited)
    summary, on_cpu, on_gpu = both({f"{n}.jpg": photo(40 + n, 50) for n in range(32)}, ["blur:3"])
    assert (summary.done, max(sizes) > 1) == (32, True)
    assert on_cpu == on_gpu


def test_duplicates_are_measured_and_confirmed_alike(both, tmp_path):
    files = every_kind() | {"large.jpg": photo(700, 900), "large.png": photo(700, 900, format="PNG")}
    summary, cpu, gpu = both(files, dedupe=True)
    assert summary.dropped > 10 and cpu == gpu
    kept = [np.load(tmp_path / device / ".pixmill-measures.npz") for device in ("cpu", "gpu")]
    for key in ("measures", "verdicts"):
        assert kept[0][key].tobytes() == kept[1][key].tobytes()
