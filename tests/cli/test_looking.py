"""stats, preview and diff."""

import json
import shutil
import tarfile
import unicodedata
from pathlib import Path

import av
import numpy as np
import pytest
from job.folders import noise, pixels_of, save
from labels.sets import put
from PIL import Image

from pixmill.engine.inspect.canvas import Canvas, class_colour

pytestmark = pytest.mark.workers("threads")

SAMPLES = Path(__file__).parents[2] / "sample_data"


def test_stats_are_exact_over_all_pixels_after_the_steps(pixmill, device):
    save(Path("in/cats/b.bmp"), noise(1, (40, 50, 3)) // 3)
    save(Path("in/cats/grey.png"), noise(2, (20, 30)))
    put(Path("in/broken.jpg"), "text")
    put(Path("in/notes.md"), "text")
    code, out, err = pixmill(f"stats in crop:16x10:at=1,2 --json --plot plots/in.png --device {device}")
    pictures = [noise(), noise(1, (40, 50, 3)) // 3, np.dstack([noise(2, (20, 30))] * 3)]
    kept, found = np.stack([each[2:12, 1:17] for each in pictures]).reshape(-1, 3), json.loads(out)
    assert np.allclose([found["mean"], found["std"]], [kept.mean(0), kept.std(0)], rtol=1e-13)
    assert (code, found["done"], found["ignored"], found["failures"][0]["source"]) == (1, 3, 1, "broken.jpg")
    assert (found["sizes"], found["result_sizes"]) == ({"30x20": 2, "50x40": 1}, {"16x10": 3})
    assert (found["formats"], found["folders"]) == ({"png": 2, "bmp": 1}, {"cats": 2})
    assert "broken.jpg: " in err and pixels_of("plots/in.png").std() > 5
    assert sorted(path.name for path in Path().iterdir()) == ["in", "plots"]


@pytest.mark.workers("processes")
def test_stats_count_every_frame_of_a_clip(pixmill, device):
    clip = SAMPLES / "clips/rocket.mp4"
    with av.open(clip) as file:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)][::20])
    found = json.loads(pixmill(f"stats {clip} --every 20 --json --device {device}")[1])
    assert (found["frames"], found["pixels"]) == (len(frames), frames.size // 3)
    assert np.allclose(found["mean"], frames.mean(axis=(0, 1, 2)), atol=2)


def test_stats_in_words_leave_out_masks_and_a_last_normalize(pixmill):
    save(Path("in/masks/a.png"), np.zeros((20, 30), np.uint8))
    code, out, err = pixmill("stats in normalize:preset=imagenet --masks in/masks --device cpu")
    assert code == 0 and ",".join(f"{each:.3f}" for each in noise().mean(axis=(0, 1))) in out
    assert "the levels that normalize is given" in err


def has_colour(pixels, shade):
    return (abs(pixels.astype(int) - class_colour(shade)).max(axis=-1) < 8).any()


@pytest.mark.parametrize("option", ["", "--labels annotations.json"])
@pytest.mark.workers("processes")
def test_a_preview_draws_the_labels_that_it_finds_where_they_go(pixmill, option):
    steps = "cmn:120x200:pos=0:mirror=true:preset=imagenet"
    assert pixmill(f"preview {SAMPLES}/labelled sheet.png {steps} --count 1 {option}")[0] == 0
    before, after = np.array_split(pixels_of("sheet.png"), 2)
    face, helmet = 0, 1
    assert [has_colour(before, face), has_colour(before[220:], helmet)] == [True, True]
    assert [has_colour(after[30:, :150], face), has_colour(after[200:], helmet)] == [True, False]


def test_a_preview_shows_several_draws_of_a_random_chain(pixmill):
    heights = []
    for words in "flip --copies 4", "rotate:0..90 --copies 1", "rotate:0..90", "rotate:0..90 --copies 4":
        assert pixmill(f"preview in sheet.png {words}")[0] == 0
        heights.append(len(pixels_of("sheet.png")))
    assert np.rint(np.diff(heights) / (heights[3] - heights[2])).tolist() == [0, 2, 1]


def test_a_preview_passes_over_failures_and_never_replaces_an_input(pixmill):
    put(Path("in/0.png"), "")
    for _ in range(2):
        code, _, err = pixmill("preview in in/sheet.png blur:3")
        assert code == 1 and err.startswith("0.png: ") and "shows 1 input" in err
    assert pixmill("preview in in/a.png")[0] == pixmill("preview in blur:3")[0] == 2
    assert pixmill("preview in/sheet.png in/a.png")[0] == 2  # as a shell's `in/*.png` may give
    assert np.array_equal(pixels_of("in/a.png"), noise())


def test_a_fault_in_labels_stops_a_preview_only_if_they_were_asked_for(pixmill):
    put(Path("in/a.txt"), "0 0.5 0.5 0.2 0.2")
    put(Path("in/data.yaml"), "names: [")
    code, _, err = pixmill("preview in sheet.png flip:p=0.5 --copies 2")
    assert code == 0 and "not drawn: data.yaml, line 1" in err
    assert pixmill("preview in sheet.png --labels yolo")[0] == 2


def test_diff_goes_by_pixels_and_names_the_worst_first(pixmill):
    for name, change in {"slight.png": 1, "sub/worst.png": 9, "same.png": 0}.items():
        save(Path("in", name), noise() // 2)
        changed = noise() // 2
        changed[3, 4, 1] += change
        save(Path("other", name), changed, compress_level=0)
    save(Path("other/a.npy"), noise())
    code, out, _ = pixmill("diff in other")
    assert code == 1 and [line.partition(":")[0] for line in out.splitlines()[:2]] == [
        "sub/worst.png",
        "slight.png",
    ]
    found = json.loads(pixmill("diff in other --tolerance 1 --json")[1])
    assert (found["same"], found["largest"]) == (3, 9)
    assert found["different"] == [
        {"source": "sub/worst.png", "largest": 9, "mean": 9 / 1800, "share": 1 / 1800}
    ]
    assert pixmill("diff in other --tolerance 9")[0] == 0


def test_diff_fails_on_files_that_are_missing_unreadable_or_of_another_size(pixmill):
    for name in ("in/gone.png", "other/new.png", "in/bad.png"):
        save(Path(name), noise())
    save(Path("other/a.png"), noise()[1:])
    put(Path("other/bad.png"), "")
    code, out, _ = pixmill("diff in other --tolerance 255 --json")
    found = json.loads(out)
    assert (code, found["only_in_a"], found["only_in_b"]) == (1, ["gone.png"], ["new.png"])
    assert [each["source"] for each in found["failures"]] == ["a.png", "bad.png"]
    assert pixmill("diff in nowhere")[0] == pixmill("diff in in --tolerance -1")[0] == 2


@pytest.mark.workers("processes")
def test_diff_reads_tensors_clips_and_shards(pixmill):
    for side, value in (("x", 1.25), ("y", 1.5)):
        save(Path(side, "t.npy"), np.float16([np.nan, np.inf, value]))
        shutil.copy(SAMPLES / "clips/rocket.mp4", side)
    assert json.loads(pixmill("diff x y --json")[1])["different"][0]["largest"] == 0.25
    assert pixmill("diff x y --tolerance 0.25")[0] == 0
    np.save("y/t.npy", np.float16([0, np.inf, 1.25]))
    assert pixmill("diff x/t.npy y/t.npy --tolerance 1000")[0] == 1
    for line in ("run in p --pack tar --device cpu", "run in q flip --pack tar --device cpu"):
        pixmill(line)
    assert (pixmill("diff p p")[0], pixmill("diff p q")[0]) == (0, 1)


@pytest.mark.parametrize(("format", "frames"), [("gif", 3), ("png", 1), ("jpeg", 1)])
def test_a_picture_named_as_a_clip_is_looked_at_as_it_is_run(pixmill, format, frames):
    first, *rest = (Image.new("L", (16, 8), 50 * number) for number in range(frames))
    Path("in/a.png").unlink()
    first.save("in/a.mp4", format, save_all=bool(rest), append_images=rest)
    assert pixmill("preview in sheet.png flip")[0] == pixmill("run in out --device cpu")[0] == 0
    assert json.loads(pixmill("stats in --json --device cpu")[1])["frames"] == frames
    assert pixmill("diff in in")[0] == pixmill("diff in out --tolerance 3")[0] == 0


def test_diff_reads_a_picture_named_as_an_array(pixmill):
    shutil.copy("in/a.png", "a.npy")
    assert pixmill("diff in/a.png a.npy")[0] == 0


@pytest.mark.parametrize(
    ("options", "culprit"),
    [
        ("--labels yolo", "a.txt: the labels differ at line 1"),
        ("--labels coco.json", "coco.json: the labels differ at annotations[0]"),
        ("--labels yolo --pack tar", "the labels differ at line 1 of 000000000.txt"),
        ("--labels coco.json --pack tar", "the labels differ at annotations[0] of 000000000.coco.json"),
    ],
)
def test_diff_fails_on_labels_that_differ(pixmill, options, culprit):
    for name, x in {"x": 0.5, "y": 0.25}.items():
        put(Path("in/a.txt"), f"0 {x} 0.5 0.2 0.2")
        boxes = [{"id": 1, "image_id": 1, "bbox": [x, 1, 2, 3]}]
        put(
            Path("in/coco.json"),
            json.dumps({"images": [{"id": 1, "file_name": "a.png"}], "annotations": boxes}),
        )
        pixmill(f"run in {name} {options} --device cpu")
    code, out, _ = pixmill("diff x y --labels --tolerance 255")
    assert code == 1 and culprit in out
    assert pixmill("diff y y --labels")[0] == pixmill("diff x y")[0] == 0


def test_diff_reads_labels_by_their_values_and_ignores_other_text(pixmill):
    save(Path("in/background.png"), noise())
    put(Path("in/a.txt"), "\ufeff\r\n0\t0.50\t0.5\t0.2\t0.2\r\n")
    put(Path("in/notes.txt"), "not a label")
    put(Path("in/data.yaml"), "path: /old\nnames: [cat]")
    pixmill("run in out --labels yolo --format bmp --device cpu")
    assert pixmill("diff in out --labels")[0] == 0
    put(Path("out/data.yaml"), "names: [dog]")
    Path("in/background.txt").write_text("0 0.5 0.5 1 1")
    Path("out/a.txt").rename("out/a.old")
    Path("out/background.txt").write_text("0 0.5 0.5 1 1")
    found = json.loads(pixmill("diff in out --labels --json")[1])
    assert (found["only_in_a"], [each["source"] for each in found["failures"]]) == (["a.txt"], ["data.yaml"])


@pytest.mark.parametrize("pack", ["", "--pack tar"])
def test_diff_holds_masks_to_their_classes(pixmill, pack):
    for name, value in {"x": 1, "y": 2}.items():
        mask = np.zeros((20, 30), np.uint16)
        mask[7, 3] = value
        save(Path("in/masks/a.png"), mask)
        pixmill(f"run in {name} --masks in/masks {pack} --device cpu")
    code, out, _ = pixmill("diff x y --labels --tolerance 5")
    assert code == 1 and "the labels differ at row 7" in out
    assert pixmill("diff x y --tolerance 5")[0] == 0
    pixmill(f"run in z --masks in/masks {pack} --format bmp --device cpu")
    assert pixmill("diff y z --labels")[0] == 0


def test_diff_takes_no_photograph_for_a_mask(pixmill):
    for folder in ("masks", "no_masks"):
        save(Path("faces", folder, "1.jpg"), noise())
    for quality in (94, 95):
        pixmill(f"run faces {quality} --quality {quality} --device cpu")
    assert pixmill("diff 94 95 --labels --tolerance 60")[0] == 0


def test_diff_compares_captions_in_shards_only_as_labels(pixmill):
    for name, caption in {"x": "a cat", "y": "a small cat"}.items():
        put(Path("0.txt"), caption)
        with tarfile.open(f"{name}.tar", "w") as shard:
            shard.add("in/a.png", "0.png")
            shard.add("0.txt")
    assert pixmill("diff x.tar y.tar")[0] == 0
    assert "the labels differ at line 1 of 0.txt" in pixmill("diff x.tar y.tar --labels")[1]


def test_diff_pairs_outputs_that_kept_their_old_suffix(pixmill):
    save(Path("in/a.bmp"), noise(5))
    pixmill("run in out --format npy --device cpu")
    assert pixmill("diff in out")[0] == 0


def test_diff_compares_points_within_the_tolerance_and_their_other_cells(pixmill):
    put(Path("x/p.csv"), "name,x,y\nnose,0.25,0.5\n")
    put(Path("y/p.csv"), "\ufeffname;y;x\r\nnose;0,5;0,75\r\n")
    assert "p.csv: differs by up to 0.5" in pixmill("diff x y")[1]
    assert pixmill("diff x y --tolerance 0.5")[0] == 0
    pixmill("run x z coord-flip:x=true --device cpu")
    np.save("p.npy", np.float32([[0.75, 0.5]]))
    assert pixmill("diff y z")[0] == pixmill("diff z/p.csv p.npy")[0] == 0
    put(Path("y/p.csv"), "name,x,y\near,0.25,0.5\n")
    put(Path("y/q.csv"), "1,2\n")
    out = pixmill("diff x y")[1]
    assert "differ at point 1" in out and "q.csv: missing from A" in out


def test_diff_misses_no_table_that_a_run_on_pictures_leaves_behind(pixmill):
    put(Path("in/a.csv"), "x,y\n1,2\n")
    put(Path("in/classes.csv"), "file,class\na.png,cat\n")
    pixmill("run in out --format bmp --device cpu")
    code, out, _ = pixmill("diff in out")
    assert code == 0 and "1 same, 0 different, 0 missing" in out


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "# a cat\r\n"),
        ("a.png.caption", "a cat"),
        ("a.json", '{"text": "a cat"}'),
        ("metadata.jsonl", '{"file_name": "a.png", "text": "a cat"}\n'),
        ("metadata.csv", "file_name,text\na.png,a cat\n"),
    ],
)
def test_diff_compares_captions_as_labels(pixmill, name, text):
    put(Path("in", name), text)
    pixmill("run in out --format bmp --device cpu")
    code, out, _ = pixmill("diff in out --labels")
    assert code == 0 and "2 same" in out
    put(Path("in", name), text.replace("cat", "dog"))
    assert f"{name}: the labels differ" in pixmill("diff in out --labels")[1]
    assert pixmill("diff in out")[0] == 0


@pytest.mark.parametrize("letters", ["éè", "жщ", "猫犬", "한글", "שם", "بت", "कख", "กข", "🐱🐶"])
def test_letters_of_any_script_are_drawn_apart(letters):
    """A font draws the same box for every letter that it lacks."""

    def drawn(text):
        canvas = Canvas(120, 24)
        canvas.text((2, 18), text, 13)
        return canvas.image.tobytes()

    assert len({*map(drawn, letters), drawn("")}) == 3
    assert drawn(unicodedata.normalize("NFD", letters)) == drawn(letters)
