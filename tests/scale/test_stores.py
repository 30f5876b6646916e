import os
import zipfile
from pathlib import Path

import pytest
from job.folders import counts, fill, in_every_process, noise, numbered, save, tree
from scale.servers import KEY, SECRET, await_file, finish, refusal, start

from pixmill.engine import PixmillError, run
from pixmill.engine.job.places import open_destination
from pixmill.engine.parts import Part
from pixmill.engine.record import lease
from pixmill.engine.record.entries import Home
from pixmill.engine.record.record import Record
from pixmill.engine.sources import open_source
from pixmill.engine.storage.urls import redacted

pytestmark = pytest.mark.workers("threads")


def convert(src, dst, **options):
    return run(src, dst, device="cpu", **{"workers": 1, **options})


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.1)
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 1.5)


def test_a_listing_goes_past_its_first_page(bucket, src):
    """In SRC and in DST, the pictures lie before and behind 1,100 other objects."""
    for number in range(1100):
        bucket.plant(f"in/m/{number}.txt")
        bucket.plant(f"out/m/{number}.txt")
    places = bucket.upload(fill(src, "a.png", "z.png"), "in"), f"{bucket.url}/out"
    summary = convert(*places)
    assert (*counts(summary), summary.ignored) == (2, 0, 0, 1100)
    assert counts(convert(*places)) == (0, 2, 0)


def test_odd_names_and_clutter_are_taken_as_in_a_folder(bucket, src, dst):
    fill(src, "a b+c%20.png", "é/[1]*?.png", "x#y.png", "a.jpg", "A.jpg", ".hidden/a.png", "__MACOSX/a.png")
    (src / "notes.txt").touch()
    (src / "empty.png").touch()
    bucket.put("in/marker/", b"")
    bucket.put("input/neighbour.png", b"")
    remote, local = convert(bucket.upload(src, "in") + "/", f"{bucket.url}/out"), convert(src, dst)
    assert (counts(remote), remote.ignored, remote.failures) == ((5, 0, 1), local.ignored, local.failures)
    assert bucket.tree("out") == tree(dst)
    assert bucket.client.head_object(Bucket=bucket.name, Key="out/A.jpg")["ContentType"] == "image/jpeg"


def test_a_rerun_does_what_is_left_and_prunes(bucket, src):
    url = bucket.upload(fill(src, "same.png", "changed.png", "missing.png", "gone.png"), "in")
    places = url, f"{url}/out"
    assert counts(convert(*places)) == (4, 0, 0)
    assert counts(convert(*places)) == (0, 4, 0)
    save(src / "other.png", noise(9))
    bucket.put("in/changed.png", (src / "other.png").read_bytes())
    bucket.delete("in/out/missing.png")
    bucket.delete("in/gone.png")
    summary = convert(*places, prune=True)
    assert (*counts(summary), summary.stale) == (2, 1, 0, ["gone.png"])
    assert sorted(bucket.tree("in/out")) == ["changed.png", "missing.png", "same.png"]
    assert counts(convert(*places)) == (0, 3, 0)


def test_an_object_of_the_same_size_does_not_pass_for_the_output(bucket, src):
    places = fill(src, "a.npy"), f"{bucket.url}/out"
    convert(*places)
    bucket.put("out/a.npy", bucket.get("out/a.npy")[::-1])
    (failure,) = convert(*places).failures
    assert "--overwrite" in failure.error


def test_one_object_is_an_input(bucket, src, dst):
    url = bucket.upload(fill(src, "a.png", "b.png"), "in")
    assert counts(convert(f"{url}/a.png", dst)) == (1, 0, 0)
    assert list(tree(dst)) == ["a.png"]


def test_other_peoples_objects_and_inputs_are_kept(bucket, src):
    url = bucket.upload(fill(src, "a.png", "in/a.png"), "in")
    bucket.put("out/a.png", b"mine")
    (failure,) = convert(url, f"{bucket.url}/out").failures
    assert "--overwrite" in failure.error and bucket.get("out/a.png") == b"mine"
    assert counts(convert(url, f"{bucket.url}/out", overwrite=True)) == (1, 1, 0)
    with pytest.raises(PixmillError, match="SRC itself"):
        convert(url, f"{url}/")
    (failure,) = convert(url, bucket.url, overwrite=True, color="gray").failures
    assert "is an input" in failure.error and bucket.tree("in") == tree(src)


def test_a_killed_run_resumes_to_the_same_objects(bucket, src, dst, tmp_path, monkeypatch, short_leases):
    convert(fill(src, *numbered(40)), dst)
    stall = f"""
        def hook(event, arguments):
            if is_worker and event == "open" and str(arguments[0]).endswith("class2/020.png"):
                open({str(tmp_path / "stalled")!r}, "w").close()
                time.sleep(60)
        sys.addaudithook(hook)
    """
    with monkeypatch.context() as patch:
        in_every_process(patch, tmp_path / "site", stall)
        process = start(src, f"{bucket.url}/out", "--device=cpu", "--workers=1")
    await_file(tmp_path / "stalled", process)
    process.kill()
    process.communicate()
    assert any(key.endswith(".png") for key in bucket.names())
    assert convert(src, f"{bucket.url}/out").failures == []
    assert bucket.tree("out") == tree(dst)


def test_an_overlapping_run_is_refused_and_another_shard_is_not(bucket, src, short_leases):
    url = f"{bucket.url}/out"
    with Record(open_destination(url, open_source(fill(src, *numbered(8))), False), Part(0, 2), Home("src")):
        with pytest.raises(PixmillError, match="another run"):
            convert(src, url)
        part = convert(src, url, shard="1/2")
    assert counts(convert(src, url)) == (8 - part.done, part.done, 0)
    assert not [key for key in bucket.names() if key.endswith(".lock")]


def test_a_dry_run_writes_nothing(bucket, src):
    summary = run(bucket.upload(fill(src, "a.png"), "in"), f"{bucket.url}/out", "blur:3", dry_run=True)
    assert summary.planned == 1 and summary.passes
    assert bucket.names() == ["in/a.png"]


def test_a_bucket_that_is_denied_or_missing_gets_one_line(bucket, src, dst):
    from moto.core import enable_iam_authentication

    url = bucket.upload(fill(src, "a.png"), "in")
    with enable_iam_authentication():
        assert f"{url}: access is denied" in refusal(url, dst)
    assert "does not exist" in refusal(src, f"{bucket.url}-missing/out")
    bucket.deny("s3:PutObject")
    assert "access is denied" in refusal(src, f"{bucket.url}/out")
    assert not dst.exists() and bucket.names() == ["in/a.png"]


def test_a_bucket_that_may_be_listed_and_not_read_gets_one_line(bucket, src, dst):
    url = bucket.upload(fill(src, *numbered(3)), "in")
    bucket.deny("s3:GetObject")
    assert "access is denied" in refusal(url, dst)
    assert not dst.exists()


def test_a_url_that_lost_a_slash_is_not_taken_for_a_folder(src):
    with pytest.raises(PixmillError, match="begins with s3://"):
        convert(fill(src, "a.png"), Path("s3://bucket/out"))


def test_missing_credentials_get_one_line(bucket, dst, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "credentials" in refusal(f"{bucket.url}/in", dst)


def test_credentials_reach_no_record_report_or_message(bucket, src, tmp_path):
    (fill(src, "a.png") / "broken.png").touch()
    words = bucket.upload(src, "in"), f"{bucket.url}/out", "--report", tmp_path / "report"
    said = [
        finish(start(*words, "--device=cpu"), code=1),
        refusal(f"s3://{KEY}:{SECRET}@{bucket.name}/in", tmp_path / "out"),
        (tmp_path / "report").read_text(),
        [bucket.get(key) for key in bucket.names("out/")],
    ]
    assert KEY not in str(said) and SECRET not in str(said)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("sftp://ann:pa/ss@word@host/in", "sftp://***@host/in"),
        ("https://host/in?sig=abc&se=1", "https://host/in?***"),
        ("zip://in::ftp://ann:secret@host/a.zip", "zip://in::ftp://***@host/a.zip"),
        ("s3://bucket/icons/a@2x.png", "s3://bucket/icons/a@2x.png"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert redacted(url) == shown


@pytest.mark.workers("processes")
def test_other_file_systems_of_fsspec_serve_too(src, dst, tmp_path):
    pytest.importorskip("fsspec")
    convert(f"file://{fill(src, *numbered(4))}", dst)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in numbered(4):
            archive.write(src / name, f"photos/{name}")
    places = f"zip://photos::{tmp_path}/all.zip", f"local://{tmp_path}/other"
    assert counts(convert(*places)) == (4, 0, 0)
    assert counts(convert(*places)) == (0, 4, 0)
    assert tree(tmp_path / "other") == tree(dst)


def test_a_missing_archive_gets_one_line(dst, tmp_path):
    pytest.importorskip("fsspec")
    url = f"zip://photos::{tmp_path}/all.zip"
    assert refusal(url, dst) == f"pixmill: {url}: No such file or directory"


@pytest.mark.workers("processes")
def test_downloads_leave_nothing_behind(bucket, src, dst, tmp_path, monkeypatch):
    save(src / "scan.npy", noise(shape=(5, 8, 9, 3)))
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    assert counts(convert(bucket.upload(src, "in"), f"{bucket.url}/out", format="jpg")) == (1, 0, 0)
    assert len(bucket.tree("out")) == 5
    assert not os.listdir(scratch)
