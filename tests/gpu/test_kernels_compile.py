"""Every kind of kernel compiles for the oldest GPU and a recent one. Needs NVRTC, but no device."""

from dataclasses import dataclass

import numpy as np
import pytest
from chains import Case
from dry_gpu import HOPPER, TURING, dry_gpu
from kernel_cases import CASES, case
from random_ops import Job, random_deep_job, random_job, recolor

from pixmill.kernels.cuda.compiler import SOURCES, Program, compile_cubin
from pixmill.kernels.ops.base import InPlace

KINDS = [
    "dense, 1 channels",
    "separable, 2 channels",
    "planes, 5 channels",
    "wide dense",
    "volume, wrap",
    "direct, clamp",
    "float sums",
    "fused stencil",
    "fused resize",
    "scattered",
    "fused warp",
    "nearest warp",
    "deep warp",
    "pad, wrap",
    "median, 3 channels",
    "ranged median",
    "small extreme",
    "clahe, 1 channels",
    "clahe, 2 channels",
    "retouches, 3 channels",
    "retouches, 5 channels",
]
ALPHA = case("resize:9:method=lanczos", channels=4)


def programs_of(gpu, cases, alpha=False):
    with dry_gpu(gpu) as programs:
        return set().union(
            *(programs(each.applied(alpha).plan, [b.shape for b in each.blocks]) for each in cases)
        )


@pytest.mark.parametrize("gpu", [TURING, HOPPER], ids=lambda gpu: f"sm_{gpu.architecture}")
def test_every_source_compiles(gpu):
    pytest.importorskip("cuda.bindings.nvrtc")
    programs = programs_of(gpu, map(CASES.get, KINDS)) | programs_of(gpu, [ALPHA], alpha=True)
    with dry_gpu(gpu) as launched:
        jobs = [*map(random_deep_job, range(60)), random_job(0, [recolor])]
        deep = [
            each for job in jobs for each in launched(job.plan(), [sample.shape for sample in job.samples])
        ]
    programs |= set({program.file: program for program in deep}.values())
    programs |= {Program("ops/reflection/points.cu"), Program("cuda/yuv.cu")}
    sources = {file for file in SOURCES.rglob("*.cu") if SOURCES / "cuda/jpeg" not in file.parents}
    assert {SOURCES / program.file for program in programs} == sources
    for program in programs:
        assert compile_cubin(program, gpu.architecture).startswith(b"\x7fELF")


@pytest.mark.parametrize(
    "chain",
    [
        "resize:short=256 equalize blur:5 crop:224",
        "resize:long=1024 filter:sharpen",
        "gaussian:3 flip",
        "median:3..7 clahe:1..4 color:contrast=0.5..2:hue=-0.1..0.1 noise:1..9 erase:p=0.5",
    ],
)
def test_ten_thousand_sizes_take_the_programs_of_one(chain):
    sizes = np.random.default_rng(0).integers(1, 3000, (10_000, 2)).clip(200)
    batch = [np.broadcast_to(np.uint8(0), (*size, 3)) for size in sizes]
    one, many = (Case(tuple(chain.split()), samples, "image") for samples in (batch[:1], batch))
    assert programs_of(HOPPER, [many]) == programs_of(HOPPER, [one])


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    "chain",
    [
        "blur:1..8",
        "blur:1..3",
        "blur:1..200",
        "gaussian:0.1..2",
        "gaussian:1..20",
        "random-crop:9",
        "affine:rotate=0..90:scale=0.5..2:p=0.5",
    ],
)
@pytest.mark.parametrize(("kind", "shape"), [("image", (40, 40, 3)), ("volume", (5, 9, 9, 1))])
def test_what_is_drawn_takes_the_launches_of_one_sample(chain, dtype, kind, shape):
    launches = []
    with dry_gpu(HOPPER, launches) as programs:
        for count in 1, 30:
            each = Case((chain,), [np.zeros(shape, dtype)] * count, kind)
            programs(each.applied(False).plan, [block.shape for block in each.blocks])
    assert launches[: len(launches) // 2] * 2 == launches


def test_every_plan_of_known_operations_has_its_launches():
    with dry_gpu(HOPPER) as programs:
        for job in [*map(random_job, range(100)), *map(random_deep_job, range(100))]:
            assert programs(job.plan(), [sample.shape for sample in job.samples])


def test_an_operation_without_a_launcher_is_an_error():
    @dataclass(frozen=True)
    class Invert(InPlace):
        def formula(self, sample, row):
            return 255 - sample

        def result(self, given):
            return given

        def reads(self, region, source_size):
            return region

    passes = Job([Invert()], [np.zeros((1, 4, 4, 3), np.uint8)]).plan()
    with dry_gpu(HOPPER) as programs, pytest.raises(NotImplementedError, match="Invert has no GPU kernel"):
        programs(passes, [(1, 4, 4, 3)])
