import csv
import json
import tarfile
from collections import Counter
from functools import partial

import pytest
from job.folders import counts, noise, save, tree
from labels.layouts import find, followers, lay_out
from labels.sets import motion_of, put
from PIL import Image
from video.clips import make_clip

from pixmill.engine import PixmillError, run
from pixmill.engine.labels.base import Outputs
from pixmill.engine.sources import open_source

pytestmark = pytest.mark.workers("threads")

CAPTIONS = {
    "a.txt": b"caf\xe9\r\n",
    "a.caption": b"",
    "a.json": b'{"a": 1.10}',
    "a.cls": b"7",
    "a.en.txt": b"x",
}


def test_captions_follow_each_copy_and_a_rerun_follows_an_edit(src, dst):
    lay_out(src, "a.png b.png")
    for name, content in (CAPTIONS | {"b.png.txt": b"own"}).items():
        put(src / name, content)

    def again():
        return run(src, dst, ["flip:p=0.5"], "cpu", copies=2, format="jpg", workers=1)

    assert again().ignored == 0
    wanted = {f"a_{copy}{name[1:]}": content for name, content in CAPTIONS.items() for copy in (0, 1)}
    got = {name: content for name, content in tree(dst).items() if not name.endswith(".jpg")}
    assert got == wanted | {"b_0.jpg.txt": b"own", "b_1.jpg.txt": b"own"}
    put(src / "b.png.txt", "edited")
    assert counts(again()) == (1, 1, 0) and (dst / "b_1.jpg.txt").read_text() == "edited"


@pytest.mark.parametrize("format", [None, "png", "npy"])
def test_two_pictures_may_share_a_caption(src, dst, format):
    lay_out(src, "a.jpg a.png")
    put(src / "a.txt", "both")
    assert counts(run(src, dst, device="cpu", format=format, workers=1)) == (2, 0, 0)
    assert [content for name, content in tree(dst).items() if name.endswith(".txt")] == [b"both"] * 2


def test_a_clip_takes_its_caption_to_its_folder_of_frames(src):
    put(src / "take.2.mp4", "")
    put(src / "take.2.txt", "A wave.").chmod(0o600)
    inputs = find(src, format="png")
    (ticket,) = inputs.labelling.tickets("take.2.mp4")
    assert (ticket.is_positional, ticket.mode, ticket.member) == (False, 0o600, "txt")
    assert followers(inputs, lambda _: "take.2_0") == {"take.2.mp4": ["take.2_0.txt"]}


def test_positions_that_the_sample_missed_fail_their_picture(src):
    lay_out(src, " ".join(f"{number:02}.png" for number in range(20)))
    for number in range(20):
        put(src / f"{number:02}.json", '{"shapes": []}' if number == 19 else "{}")
    (ticket,) = find(src).labelling.tickets("19.png")
    label = ticket.load(open_source(src))
    assert label.moved(motion_of("blur:3"), Counter()).encoded() == b'{"shapes": []}'
    with pytest.raises(PixmillError, match=r"19\.json holds positions"):
        label.moved(motion_of("flip:x"), Counter())


@pytest.mark.workers("processes")
def test_a_shard_holds_captions_and_rows_under_distinct_names(src, dst):
    lay_out(src, "a.png")
    put(src / "a.txt", "A cat.")
    put(src / "metadata.csv", "file_name,n\na.png,01\n")
    (_, row) = find(src, pack="tar").labelling.tickets("a.png")
    assert row.member == "json"
    put(src / "a.json", "{}")
    run(src, dst, device="cpu", pack="tar", workers=1)
    with tarfile.open(dst / "shard-000000.tar") as shard:
        assert shard.extractfile("000000000.txt").read() == b"A cat."
        assert json.load(shard.extractfile("000000000.metadata.json")) == {"file_name": "a.png", "n": "01"}


def rewritten(src, name, text, names):
    put(src / name, text)
    find(src).labelling.write(name, src.parent / "written", Outputs(names, lambda _: []))
    return (src.parent / "written").read_bytes().decode()


def test_rows_are_repeated_for_each_result_and_otherwise_kept_as_typed(src):
    lay_out(src, "train/x/é.png train/b.png")
    row = '{"n": 1.10, "file_name" : "%s", "of": {"file_name": "z"}, "text": "\\u00e9\u2028"}'
    text = "\ufeff" + row % "./x\\\\é.png" + '\r\n\r\n{"file_name": "b.png"}\r\n{"file_name": "gone.png"}'
    got = rewritten(
        src, "train/metadata.jsonl", text, {"train/x/é.png": ["train/x/é_0_0.jpg", "train/x/é_9_0.jpg"]}
    )
    assert got == f"{row % 'x/é_0_0.jpg'}\n{row % 'x/é_9_0.jpg'}\n"
    assert find(src).warnings == [
        "train/metadata.jsonl: no input was found for 1 of its rows: train/gone.png"
    ]


@pytest.mark.parametrize(
    "text",
    [
        'text,file_name\n"a, ""b""\r\nc",a.png\n',
        '\ufefftext;File_Name\r\n"a, ""b""\r\nc"; a.png\r\n;\r\n',
        'Export\n\n"text"\t"file_name"\n"a, ""b""\r\nc"\t"a.png"',
    ],
)
def test_tables_as_people_save_them(src, text):
    lay_out(src, "a.png")
    got = rewritten(src, "metadata.csv", text, {"a.png": ["a.jpg"]})
    assert list(csv.DictReader(got.splitlines(True))) == [{"text": 'a, "b"\r\nc', "file_name": "a.jpg"}]


def test_a_row_may_name_other_inputs_and_masks(src):
    lay_out(src, "a.png hint/b.png", "masks/a.png")
    text = "file_name,hint_file_name,mask_file_name\na.png,hint/b.png,masks/a.png\n"
    got = rewritten(src, "metadata.csv", text, {"a.png": ["a_0.jpg"], "hint/b.png": ["hint/b_0.jpg"]})
    assert got.splitlines()[1] == "a_0.jpg,hint/b_0.jpg,masks/a_0.png"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("metadata.jsonl", '{"file_name": "a.png"}\n{"file', "line 2"),
        ("metadata.jsonl", '[{"file_name": "a.png"}]', "line 1"),
        ("metadata.csv", "file_name,text\na.png,one, two\n", "line 2: has more cells"),
        ("metadata.csv", 'file_name,text\na.png,"open\n', "line 2"),
        ("metadata.csv", "file_name\na.png".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_faulty_table_is_refused_by_name(src, name, text, cause):
    lay_out(src, "a.png")
    put(src / name, text)
    with pytest.raises(PixmillError, match=f"^{name}.*{cause}"):
        find(src)


def test_editing_a_row_redoes_no_picture(src, dst):
    lay_out(src, "a.png b.png")
    for text, done in (("one", 2), ("another", 0)):
        put(src / "metadata.csv", f"file_name,text\na.png,{text}\nb.png,b\n")
        assert run(src, dst, device="cpu", format="jpg", workers=1).done == done
        assert (dst / "metadata.csv").read_text() == f"file_name,text\na.jpg,{text}\nb.jpg,b\n"


def test_a_caption_that_states_its_pictures_size_gets_the_results(src, dst):
    fields = {"width": 40, "height": 20, "original_width": 80, "exif": {"width": 40}, "text": "é"}
    captions = {"a": json.dumps(fields), "b": '{"width":4, "height":2}', "c": "{not JSON", "d": "[40, 20]"}
    for name, text in captions.items():
        save(src / f"{name}.png", noise(shape=(20, 40, 3)))
        put(src / f"{name}.json", text)
    run(src, dst / "same", ["flip:x"], "cpu")
    assert {name: (dst / f"same/{name}.json").read_text() for name in captions} == captions
    run(src, dst / "tree", ["resize:short=10"], "cpu")
    assert json.loads((dst / "tree/a.json").read_text()) == fields | {"width": 20, "height": 10}
    assert all((dst / f"tree/{name}.json").read_text() == captions[name] for name in "bcd")
    run(src, dst / "pack", ["resize:short=10"], "cpu", pack="tar", include=["a.png"])
    with tarfile.open(dst / "pack/shard-000000.tar") as shard:
        facts, picture = json.load(shard.extractfile("000000000.json")), shard.extractfile("000000000.png")
        assert (facts["width"], facts["height"]) == Image.open(picture).size == (20, 10)


def test_a_stated_size_may_be_that_before_the_exif_turn(src, dst):
    exif = Image.Exif()
    exif[0x0112] = 6
    src.mkdir(exist_ok=True)
    Image.new("RGB", (40, 20)).save(src / "a.jpg", exif=exif)
    put(src / "a.json", '{"width": 40.0, "height": "20"}')
    run(src, dst, device="cpu")
    assert (dst / "a.json").read_text() == '{"width": 20.0, "height": "40"}'


@pytest.mark.parametrize("split", [None, "50,50"])
@pytest.mark.parametrize(
    ("name", "header", "row", "read"),
    [
        ("metadata.csv", "file_name,width,height\n", "%s,%d,%d\n", csv.DictReader),
        ("metadata.jsonl", "", '{"file_name": "%s", "width": %d, "height": %d}\n', partial(map, json.loads)),
    ],
)
def test_rows_state_each_results_size_also_after_a_rerun(src, dst, name, header, row, read, split):
    text = header
    for seed, size in enumerate([(40, 20), (24, 30), (33, 50)]):
        save(src / f"{seed}.png", noise(seed, (*size[::-1], 3)))
        put(src / name, text := text + row % (f"{seed}.png", *size))
        assert run(src, dst, ["resize:short=8..16"], "cpu", copies=2, split=split).done == 1
        sizes = {
            table.parent / cells["file_name"]: (int(cells["width"]), int(cells["height"]))
            for table in dst.rglob(name)
            for cells in read(table.read_text().splitlines())
        }
        assert sizes == {file: Image.open(file).size for file in dst.rglob("*.png")}
    run(src, dst.parent / "pack", ["resize:7x5"], "cpu", pack="tar")
    with tarfile.open(dst.parent / "pack/shard-000000.tar") as shard:
        assert int(json.load(shard.extractfile("000000000.json"))["width"]) == 7


def test_every_row_of_a_picture_gets_the_size_in_its_own_terms(src, dst):
    save(src / "a.png", noise(shape=(20, 40, 3)))
    rows = [{"file_name": "a.png", "width": width, "height": 20} for width in (None, 40, 7, 40)]
    put(src / "metadata.jsonl", "\n".join(map(json.dumps, rows)))
    put(src / "metadata.csv", "file_name,Height,Width\na.png,20,4E+01\n")
    run(src, dst, ["resize:8x4"], "cpu")
    written = map(json.loads, (dst / "metadata.jsonl").read_text().splitlines())
    assert [(row["width"], row["height"]) for row in written] == [(None, 20), (8, 4), (7, 20), (8, 4)]
    assert (dst / "metadata.csv").read_text().endswith("a.png,4,8\n")


def test_a_clips_stated_size_may_be_that_of_its_stored_frames(src, dst):
    src.mkdir(exist_ok=True)
    make_clip(src / "a.mp4", adjust=lambda stream: stream.set_display_rotation(90))
    put(src / "a.json", '{"width": 64, "height": 48, "Width": 3}')
    run(src, dst, ["resize:short=24"], "cpu")
    assert json.loads((dst / "a.json").read_text()) == {"width": 24, "height": 32, "Width": 3}


def paired(src, count, **more):
    """Each hint is its picture's copy."""
    rows = [{"file_name": f"img/{n}.png", "hint_file_name": f"hint/{n}.png", **more} for n in range(count)]
    for seed, row in enumerate(rows):
        for name in row.values():
            save(src / name, noise(seed, (20, 40, 3)))
    put(src / "metadata.jsonl", "\n".join(map(json.dumps, rows)))


def rows_in(dst):
    tables = dst.rglob("metadata.jsonl")
    return [(table.parent, json.loads(line)) for table in tables for line in table.read_text().splitlines()]


def test_the_pictures_of_a_row_share_their_split_and_outlast_dedupe(src, dst):
    paired(src, 20)
    for seed in range(10):
        save(src / f"hint/{seed}.png", noise(100 + seed, (20, 40, 3)))
    assert run(src, dst, device="cpu", split="50,25,25", dedupe=True).done == 40
    assert Counter(folder.name for folder, _ in rows_in(dst)) == {"train": 10, "val": 5, "test": 5}
    assert all((folder / name).exists() for folder, row in rows_in(dst) for name in row.values())


def test_the_pictures_of_a_row_draw_alike_though_all_rows_share_another(src, dst):
    paired(src, 6, style_file_name="style.png")
    for seed in range(6):
        for folder in ("img", "hint"):
            save(src / f"{folder}/{seed}.png", noise(0, (20, 40, 3)))
    run(src, dst, ["crop:8:pos=random", "flip:p=0.5"], "cpu", copies=2)
    pairs = [
        [(dst / row[key]).read_bytes() for key in ("file_name", "hint_file_name")] for _, row in rows_in(dst)
    ]
    assert all(picture == hint for picture, hint in pairs) and len({picture for picture, _ in pairs}) == 12


def test_a_row_whose_pictures_give_other_tiles_is_not_lost_in_silence(src, dst):
    paired(src, 2)
    save(src / "hint/1.png", noise(shape=(20, 20, 3)))
    assert "pairs img/1.png with hint/1.png" in run(src, dst, ["tile:20"], "cpu").stopped
