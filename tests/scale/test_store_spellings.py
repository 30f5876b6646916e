"""However a place is spelt, it is known for the same one."""

import pytest
from job.folders import counts, fill, tree
from scale.servers import convert

from pixmill.engine import PixmillError
from pixmill.engine.storage.places import plain, relative
from pixmill.engine.storage.store import open_store
from pixmill.engine.storage.urls import canonical, redacted

pytestmark = pytest.mark.workers("threads")

S3 = [
    "s3a://{}/in",
    "S3://{}/in",
    "s3://{}//in//",
    "s3:///{}/./other/../in",
    "simplecache::s3://{}/in",
    "filecache://::blockcache::S3A://{}/in",
    "dir://in::s3://{}",
]
AZURE = "abfs://box@acct.dfs.core.windows.net/in"


def test_inputs_in_a_bucket_are_kept_under_every_spelling(bucket, src):
    url = bucket.upload(fill(src, "a.png", "in/a.png"), "in")
    for other in (each.format(bucket.name) for each in S3):
        assert relative(f"{other}/in", url) == "in"
        for places in [(url, other), (other, url)]:
            with pytest.raises(PixmillError, match="SRC itself"):
                convert(*places, overwrite=True, color="gray")
    (failure,) = convert(url, f"simplecache::s3a://{bucket.name}//", overwrite=True, color="gray").failures
    assert "is an input" in failure.error and bucket.tree("in") == tree(src)


def test_outputs_inside_src_are_no_inputs_under_another_spelling(bucket, src):
    url = bucket.upload(fill(src, "a.png"), "in")
    assert counts(convert(url, f"s3a://{bucket.name}/in//out")) == (1, 0, 0)
    assert counts(convert(f"S3://{bucket.name}/in/", f"{url}/out")) == (0, 1, 0)
    assert sorted(bucket.tree("in")) == ["a.png", "out/a.png"]


@pytest.mark.parametrize(
    ("url", "other"),
    [
        ("gs://box/in", "gcs://box/in/"),
        ("plain://box/in", "bare://box/in"),
        (AZURE, "az://box/in"),
        (AZURE, "ABFSS://box@acct.blob.core.windows.net//in"),
        (AZURE, "az://acct.dfs.core.windows.net/box/in"),
    ],
)
def test_inputs_in_other_stores_are_kept(objects, monkeypatch, url, other):
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "acct")
    fill(objects / "box/in", "a.png")
    assert open_store(other).root == url
    with pytest.raises(PixmillError, match="SRC itself"):
        convert(url, other, overwrite=True)


def test_azures_account_is_part_of_the_place(objects, monkeypatch):
    assert open_store(AZURE.replace("acct", "other")).root != open_store(AZURE).root
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName=acct;AccountKey=c2VjcmV0")
    assert open_store("az://box/in").root == AZURE
    fill(objects / "box/in", "a.png")
    assert counts(convert(AZURE, f"{AZURE}/out")) == (1, 0, 0)


def test_local_urls_are_paths(src):
    fill(src, "a.png")
    for start in ["local://", "LOCAL:", "file:", "FILE://", "file://localhost", "simplecache::file://"]:
        assert plain(f"{start}{src}", "SRC") == str(src)
        with pytest.raises(PixmillError, match="SRC itself"):
            convert(src, f"{start}{src}", overwrite=True)
    assert plain("file:notes", "SRC") == "file:notes"


def test_a_cache_with_a_path_of_its_own_is_refused():
    with pytest.raises(PixmillError, match="give their own URL"):
        open_store("simplecache://bucket/in::s3://")


@pytest.mark.parametrize(
    ("url", "place"),
    [
        ("ssh://ann:pa//ss@word@Host:22//in/", "sftp://host/in"),
        ("sftp://host:2222/a@2x", "sftp://host:2222/a@2x"),
        ("HTTPS://Host:443/a//b/", "https://host/a//b"),
        ("hf://datasets/me/set@main/in", "hf://datasets/me/set/in"),
        ("hf://datasets/me/set@main2/in", "hf://datasets/me/set@main2/in"),
        ("hf://models/me/net", "hf://me/net"),
        ("hdfs:///in//a/", "hdfs:///in/a"),
        ("s3://Bucket/In/", "s3://Bucket/In"),
        ("zip://in::ftp://ann:secret@host/a.zip", "zip://in::ftp://host/a.zip"),
    ],
)
def test_a_place_has_one_name_without_secrets(url, place):
    assert canonical(url) == canonical(place) == place


def test_a_container_is_no_login():
    for url in (AZURE, "AZ://box@acct/a:b@c", "abfss://$web@acct.blob.core.windows.net"):
        assert redacted(f"{url}: denied") == f"{url}: denied"
    assert redacted("az://box:key@acct/in") == "az://***@acct/in"
