"""However a job is spread, its files are those of one local run."""

import shutil
from pathlib import Path

import pytest
from job.folders import fill, numbered, tree
from scale.servers import finish, refusal, start

from pixmill.engine import PixmillError, run

SAMPLES = Path(__file__).parents[2] / "sample_data"
RANDOM = ["resize:short=24", "crop:16:pos=random", "flip:p=0.5", "--seed=7", "--copies=2", "--device=cpu"]
JOBS = {
    "mixed": [*RANDOM, "normalize:mean=auto", "--every=10"],
    "yolo": [*RANDOM, "--labels=yolo", "--masks=masks"],
    "coco": [*RANDOM, "--labels=annotations.json", "--masks=masks"],
    "tiles": ["keep:max-aspect=1.4", "tile:200", *RANDOM, "--labels=annotations.json", "--masks=masks"],
    "npy": [*RANDOM, "--pack=npy"],
    "tar": [*RANDOM, "--pack=tar", "--labels=yolo", "--masks=masks"],
    "split": [*RANDOM, "--dedupe", "--split=50,50", "--labels=annotations.json", "--masks=masks"],
}


def outputs(files):
    return {name: data for name, data in files.items() if not name.startswith(".pixmill")}


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """Gives a job's SRC, and what a local run makes of it."""
    known = {}

    def prepare(job):
        if job not in known:
            src, dst = (tmp_path_factory.mktemp(job) / name for name in ("src", "dst"))
            if "--masks=masks" in JOBS[job]:
                shutil.copytree(SAMPLES / "labelled", src)
            else:
                fill(src, *numbered(9), *numbered(3, ".jpg"))
            if job == "mixed":
                shutil.copy(SAMPLES / "clips/rocket.mp4", src)
            finish(start(src, dst, *JOBS[job], "--workers=1"))
            known[job] = src, outputs(tree(dst))
            assert len(known[job][1]) >= 2
        return known[job]

    return prepare


@pytest.mark.parametrize("job", ["mixed", "yolo", "split"])
def test_shards(prepared, dst, job):
    src, expected = prepared(job)
    parts = [start(src, dst, *JOBS[job], "--workers=1", f"--shard={part}/2") for part in range(2)]
    assert all(finish(part)[0]["done"] for part in parts)
    assert outputs(tree(dst)) == expected
    assert finish(start(src, dst, *JOBS[job]))[0]["done"] == 0


@pytest.mark.parametrize("job", JOBS)
def test_ray(prepared, cluster, dst, job):
    src, expected = prepared(job)
    finish(start(src, dst, *JOBS[job], cluster.option))
    assert outputs(tree(dst)) == expected


@pytest.mark.parametrize("job", JOBS)
def test_a_store(prepared, bucket, job):
    src, expected = prepared(job)
    words = bucket.upload(src, "in"), f"{bucket.url}/out", *JOBS[job], "--workers=1"
    finish(start(*words))
    assert outputs(bucket.tree("out")) == expected
    assert finish(start(*words))[0]["done"] == 0


def test_shards_of_a_store_on_ray(prepared, cluster, bucket):
    src, expected = prepared("yolo")
    words = bucket.upload(src, "in"), f"{bucket.url}/out", *JOBS["yolo"]
    for part in start(*words, "--shard=0/2", cluster.option), start(*words, "--shard=1/2", "--workers=1"):
        finish(part)
    assert outputs(bucket.tree("out")) == expected


@pytest.mark.parametrize("whole", [{"pack": "npy"}, {"pack": "tar"}])
def test_shards_refuse_what_all_inputs_go_into(dst, whole):
    with pytest.raises(PixmillError, match="use --ray"):
        run(SAMPLES / "labelled", dst, shard="0/2", **whole)
    assert not dst.exists()


def test_ray_refuses_a_pack_in_a_store(cluster, bucket, src):
    words = fill(src, "a.png"), f"{bucket.url}/out", "normalize:mean=auto", "--pack=npy", cluster.option
    assert "pack into a folder" in refusal(*words)
    assert not bucket.names()
