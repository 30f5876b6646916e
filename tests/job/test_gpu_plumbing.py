"""The path between workers and the GPU service, with a service that stands in for it on the CPU."""

import io
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from av import VideoFrame
from job.folders import counts, fill, in_every_process, noise, numbered, run_here, save, tree
from made_profiles import GREY, P3
from PIL import Image, ImageCms, JpegImagePlugin
from video.clips import make_clip, scene

from pixmill.engine import Pipeline, PixmillError, run
from pixmill.engine.codecs.jpeg import encode_jpeg
from pixmill.engine.codecs.video.colour import BT601, BT709, Colour, View
from pixmill.engine.devices.base import Abilities, JpegSettings
from pixmill.engine.devices.cpu import Cpu
from pixmill.engine.devices.gpu.arena import Arena, aligned
from pixmill.engine.devices.gpu.requests import PIXELS, RESULT, Reply
from pixmill.engine.job.pools import local
from pixmill.engine.job.pools.local import LocalPool
from pixmill.engine.process import stills
from pixmill.kernels import cpu
from pixmill.kernels.cuda.probe import Gpu
from pixmill.kernels.ops import Mixing

STEPS = ["resize:short=16", "equalize", "blur:3", "flip:p=0.5"]
MATRICES = [BT601, BT709]


class StandIn:
    abilities = Abilities(request_bytes=10**6)

    def __init__(self):
        self.memory, self.refused_width, self.fails_after = 10**9, None, 10**9
        self.requests, self.decoded, self.encoded = 0, 0, 0
        self.batches, self.conversions = [], set()

    def serve(self, request, arena):
        self.batches.append(len(request.sources))
        self.requests += 1
        if self.requests > self.fails_after:
            raise RuntimeError("cudaErrorIllegalAddress")
        channels = request.plan[0].load.channels
        if request.source_bytes > self.memory:
            return Reply(None)
        load = partial(self.load_frames, request.from_yuv) if request.from_yuv else self.load
        samples = [load(source, arena, channels) for source in request.sources]
        self.conversions.add((bool(request.from_yuv), isinstance(request.wanted, Mixing)))
        rows, offset = [], request.free_offset
        results = cpu.run(request.plan, [samples[row] for row in request.rows], request.origins)
        for source, result in zip(request.sources[request.rows], results, strict=True):
            is_decoded = source["coding"].item() == PIXELS or not self.doubts(source, arena)
            data = self.as_wanted(result, request.wanted)
            arena.view(offset, len(data))[:] = np.frombuffer(data, np.uint8)
            rows.append((offset, len(data), is_decoded))
            offset += aligned(len(data))
        return Reply(np.array(rows, RESULT), {"compute": 0.5})

    def doubts(self, source, arena):
        is_cut = arena.view(source["offset"], source["length"])[-2:].tobytes() != b"\xff\xd9"
        return is_cut or source["size"][2] == self.refused_width

    def as_wanted(self, result, wanted):
        if isinstance(wanted, Mixing):
            [colour] = (each for each in map(Colour, MATRICES) if each.mixing == wanted)
            return b"".join(colour.frame_of(each, "yuv420p").to_ndarray().tobytes() for each in result)
        if isinstance(wanted, JpegSettings):
            self.encoded += 1
            return encode_jpeg(np.ascontiguousarray(result[0]), *wanted)
        return (cpu.histogram(result) if wanted == "histogram" else result).tobytes()

    def load(self, source, arena, channels):
        data = arena.view(source["offset"], source["length"])
        if source["coding"].item() != PIXELS:
            if self.doubts(source, arena):
                return np.zeros((*source["size"], channels), np.uint8)
            self.decoded += 1
            data = np.asarray(Image.open(io.BytesIO(data)).convert("L" if channels == 1 else "RGB"))
            data = np.rot90(data, {1: 0, 6: -1}[source["coding"]["orientation"]])
        return data.reshape(*source["size"], channels)

    def load_frames(self, mixing, source, arena, channels):
        count, height, width = source["size"].tolist()
        frames = arena.view(source["offset"], source["length"]).reshape(count, -1, width)
        pixels = np.empty((count, height, width, channels), np.uint8)
        view = View((height, width), channels, False, (), None)
        for planes, out in zip(frames, pixels, strict=True):
            frame = VideoFrame.from_ndarray(planes, "yuv420p")
            for frame.colorspace in MATRICES:
                if view.mixing(frame) == mixing:
                    view.draw(frame, out)
        return pixels


@pytest.fixture
def service(monkeypatch, tmp_path):
    stand_in = StandIn()
    module = SimpleNamespace(GpuService=lambda gpu: stand_in)
    monkeypatch.setitem(sys.modules, "pixmill.engine.devices.gpu.service", module)
    monkeypatch.setattr("pixmill.engine.devices.choice.find_gpus", lambda: (Gpu(0, "stand-in", 90, 0),))
    return stand_in


@pytest.fixture
def photos(src):
    fill(src, *numbered(12, ".jpg"), "plain.png")
    turned = Image.Exif()
    turned[0x112] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    save(src / "turned.jpg", noise(), exif=turned, icc_profile=profile)
    save(src / "grey.jpg", noise(shape=(19, 33)), icc_profile=GREY)
    save(src / "progressive.jpg", noise(), progressive=True)
    save(src / "wide.jpg", noise(shape=(17, 77, 3)), icc_profile=P3)
    save(src / "class0/000.jpg", noise(), icc_profile=P3)
    (src / "cut.jpg").write_bytes((src / "wide.jpg").read_bytes()[:-200])
    return src


def test_a_jpeg_that_the_device_encodes_carries_its_metadata(src, dst, tmp_path, service):
    exif = Image.Exif()
    exif.update({271: "Maker", 34665: {40962: 30}})
    save(src / "a.jpg", noise(), exif=exif, xmp=b"<note/>", icc_profile=P3)
    for folder, device in (dst, "gpu"), (tmp_path / "cpu", "cpu"):
        run(src, folder, ["crop:16x8"], device, workers=1, keep_metadata=True)
    assert service.decoded == service.encoded == 1 and tree(dst) == tree(tmp_path / "cpu")
    with Image.open(dst / "a.jpg") as image:
        assert image.getexif().get_ifd(34665)[40962] == 16 and image.info["xmp"] == b"<note/>"


@pytest.mark.parametrize("steps", [STEPS, [*STEPS, "normalize:preset=imagenet:dtype=float16"]])
def test_files_are_the_cpus_despite_refusals_and_a_small_device(
    photos, dst, tmp_path, monkeypatch, service, steps
):
    run(photos, tmp_path / "cpu", steps, "cpu", workers=1, copies=2)
    service.refused_width, service.memory = 77, 5000
    in_every_process(monkeypatch, tmp_path / "site", "sys.modules.update(numba=None, cupy=None)")
    summary = run(photos, dst, steps, "gpu", workers=1, copies=2)
    assert (*counts(summary), summary.device) == (17, 0, 1, "gpu:0")
    assert tree(dst) == tree(tmp_path / "cpu")
    assert service.decoded >= 14 and bool(service.encoded) == (steps == STEPS)
    assert summary.phases["compute"] > 1


@pytest.mark.parametrize(
    ("steps", "options"),
    [
        (["flip:p=0.5"], {"copies": 5}),
        (["tile:8", "normalize"], {"copies": 2}),
        (["tile:16"], {"pack": "tar"}),
    ],
)
def test_copies_and_tiles_decode_once(src, dst, tmp_path, monkeypatch, service, steps, options):
    monkeypatch.setattr(stills, "RESULT_BYTES", 20_000)
    run_here(fill(src, *numbered(12, ".jpg")), tmp_path / "cpu", steps, "cpu", **options)
    assert run_here(src, dst, steps, "gpu", **options).done == service.decoded == 12
    assert tree(dst) == tree(tmp_path / "cpu")


def test_steps_that_look_at_pixels_get_those_that_the_gpu_refuses_too(photos, dst, tmp_path, service):
    steps, service.refused_width = ["keep:min-sharpness=1", "equalize", "tile:16"], 77
    run_here(photos, tmp_path / "cpu", steps, "cpu")
    assert counts(run_here(photos, dst, steps, "gpu")) == (17, 0, 1)
    assert tree(dst) == tree(tmp_path / "cpu")


def test_exact_decodes_on_the_cpu_and_changes_nothing(photos, dst, tmp_path, service):
    run(photos, tmp_path / "exact", STEPS, "gpu", workers=1, exact=True)
    assert service.decoded == 0
    run(photos, dst, STEPS, "gpu", workers=1)
    assert service.decoded and tree(dst) == tree(tmp_path / "exact")
    assert counts(run(photos, dst, STEPS, "gpu", workers=1, exact=True)) == (0, 17, 1)


@pytest.mark.parametrize("last", [[], ["normalize:mean=7"]])
def test_a_volume_that_does_not_fit_goes_in_slabs(src, dst, service, last):
    volume, steps = noise(shape=(40, 12, 14, 2)), ["blur:3x3x3", "flip:z", *last]
    save(src / "scan.npy", volume)
    service.memory = volume.nbytes // 4
    assert run(src, dst, steps, "gpu", volume=True).failures == []
    assert np.array_equal(np.load(dst / "scan.npy"), Pipeline(steps, "cpu", volume=True)([volume])[0])


def test_a_damaged_file_fails_though_its_size_would_drop_it(photos, dst, tmp_path, service):
    on_cpu, on_gpu = (
        run_here(photos, tmp_path / each, ["keep:min-side=99"], each) for each in ("cpu", "gpu")
    )
    assert on_gpu.failures == on_cpu.failures and (on_gpu.failed, on_gpu.dropped) == (1, 17)


def test_a_damaged_file_is_called_so_though_a_step_would_refuse_it(photos, tmp_path, service):
    on_cpu, on_gpu = (run_here(photos, tmp_path / each, ["crop:18"], each) for each in ("cpu", "gpu"))
    assert on_gpu.failures == on_cpu.failures
    assert ["leaves" in each.error for each in on_gpu.failures] == [False, True]


def test_a_draft_whose_coefficients_do_not_fit_is_decoded_on_the_cpu(src, dst, tmp_path, service):
    save(src / "a.jpg", noise(shape=(80, 80, 3)))
    service.memory = 1000
    run_here(src, tmp_path / "cpu", ["resize:8"], "cpu", draft=True)
    assert run_here(src, dst, ["resize:8"], "gpu", draft=True).done == 1
    assert tree(dst) == tree(tmp_path / "cpu")


def test_refused_files_return_as_one_batch(src, dst, service):
    service.refused_width = noise().shape[1]
    assert run_here(fill(src, *numbered(40, ".jpg")), dst, STEPS, "gpu").done == 40
    assert service.batches[::2] == service.batches[1::2] and min(service.batches) > 1


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_full_chroma_redoes_jpeg_outputs_in_444(src, dst, service, device):
    run(fill(src, "a.jpg", "b.png"), dst, STEPS, device, workers=1)
    assert counts(run(src, dst, STEPS, device, workers=1, full_chroma=True)) == (1, 1, 0)
    assert JpegImagePlugin.get_sampling(Image.open(dst / "a.jpg")) == 0


@pytest.mark.parametrize(
    ("pixel_format", "step", "from_yuv", "to_yuv"),
    [
        ("yuv420p", "crop:34x22", True, True),
        ("yuv420p", "crop:33", True, False),
        ("yuv444p", "flip", False, True),
    ],
)
def test_frames_travel_as_420_where_they_can(src, tmp_path, service, pixel_format, step, from_yuv, to_yuv):
    make_clip(src / "a.mp4", scene(70, 46, 66), pixel_format=pixel_format)
    for device in ("cpu", "gpu"):
        run(src, tmp_path / device, [step], device)
    assert service.conversions == {(from_yuv, to_yuv)}
    assert tree(tmp_path / "gpu") == tree(tmp_path / "cpu")


def test_deinterlaced_frames_travel_as_420(src, tmp_path, service):
    make_clip(src / "a.mp4", scene(70), options={"x264-params": "tff=1"})
    for device in ("cpu", "gpu"):
        assert "deinterlaced" in run(src, tmp_path / device, ["flip"], device).notes
    assert service.conversions == {(True, True)}
    assert tree(tmp_path / "gpu") == tree(tmp_path / "cpu")


@pytest.mark.parametrize(
    "later", [{"matrix": "ITU709"}, {"frames": scene(80, 24, 32)}], ids=["matrix", "size"]
)
def test_frames_that_change_midway_are_converted_as_on_the_cpu(src, tmp_path, service, later):
    first = {"frames": scene(80), "matrix": "ITU601"}
    parts = [make_clip(tmp_path / f"{n}.ts", **each) for n, each in enumerate([first, first | later])]
    src.mkdir()
    (src / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    for device in ("cpu", "gpu"):
        assert run(src, tmp_path / device, ["blur:3"], device).done == 1
    assert service.conversions == {(True, True), (False, True)}
    assert tree(tmp_path / "gpu") == tree(tmp_path / "cpu")


def test_an_image_that_does_not_fit_fails_clearly(src, dst, service):
    service.memory = 10
    (failure,) = run(fill(src, "a.png"), dst, STEPS, "gpu").failures
    assert "GPU is out of memory" in failure.error


def test_auto_gives_the_cpu_an_image_or_a_slice_that_does_not_fit(src, dst, tmp_path, service, monkeypatch):
    monkeypatch.setattr(local, "START_SECONDS", 0)
    service.memory = 10
    save(src / "stack.npy", noise(shape=(4, 30, 30, 3)))
    summary = run_here(fill(src, "a.png", "b.jpg"), dst, STEPS, "auto", copies=3)
    run_here(src, tmp_path / "cpu", STEPS, copies=3)
    assert service.requests and summary.done == 3 and tree(dst) == tree(tmp_path / "cpu")


def test_a_cuda_error_ends_the_run_with_finished_work_recorded(src, dst, service):
    fill(src, *numbered(40))
    service.fails_after = 2
    summary = run(src, dst, STEPS, "gpu", workers=1)
    assert "cudaErrorIllegalAddress" in summary.stopped
    assert 0 < summary.done == len(tree(dst)) == 40 - summary.failed
    service.fails_after = 10**9
    assert counts(run(src, dst, STEPS, "gpu", workers=2)) == (summary.failed, summary.done, 0)


def test_only_auto_settles_for_the_cpu_when_the_gpu_does_not_start(src, dst, service, monkeypatch):
    sys.modules["pixmill.engine.devices.gpu.service"].GpuService = None
    with pytest.raises(PixmillError, match="gpu:0 does not start"):
        run(fill(src, "a.png"), dst, device="gpu")
    assert not dst.exists()
    monkeypatch.setattr(local, "START_SECONDS", 0)
    assert run(src, dst, ["flip"]).device == "cpu"


@pytest.mark.parametrize(("copies", "device"), [(1, "cpu"), (10**3, "gpu:0")])
def test_auto_opens_the_gpu_for_work_that_pays_for_it(src, dst, service, monkeypatch, copies, device):
    monkeypatch.setattr(local, "START_SECONDS", 0.01)
    assert (
        run_here(fill(src, "a.jpg"), dst, ["crop:2", *["flip"] * 9], "auto", copies=copies).device == device
    )
    assert bool(service.requests) == (device != "cpu")


@pytest.mark.parametrize("pack", [None, "npy", "tar"])
def test_auto_brings_in_the_gpu_when_the_work_proves_heavy(src, dst, tmp_path, service, monkeypatch, pack):
    run_here(fill(src, *numbered(40, ".jpg")), tmp_path / "cpu", STEPS, "cpu", pack=pack)
    on_cpu, opened = Cpu.run, LocalPool.expect

    def slowly(self, *arguments):
        self._timers["compute"] += 5
        return on_cpu(self, *arguments)

    monkeypatch.setattr(Cpu, "run", slowly)
    monkeypatch.setattr(LocalPool, "expect", lambda pool, saving: (opened(pool, saving), pool.wait(None)))
    assert run_here(src, dst, STEPS, "auto", workers=1, pack=pack).device == "gpu:0"
    assert 0 < service.decoded < 40 and tree(dst) == tree(tmp_path / "cpu")


def test_an_arena_grows_under_views_and_from_either_side():
    one = Arena()
    other, early = Arena(one.descriptor), one.view(0, 4)
    other.view(50_000_000, 1)[0] = 7
    other.view(0, 4)[:] = 9
    assert (one.view(50_000_000, 1)[0], early.tolist()) == (7, [9] * 4)
    one.close()
