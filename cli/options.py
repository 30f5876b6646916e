"""The arguments and options that several commands take."""

from typing import Annotated, Any

import typer


def value(metavar: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning, show_default=False)


def flag(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning, show_default=False)


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those that were typed."""
    return {key: each for key, each in arguments.items() if each is not None and each is not False}


SOME_FAILED, INTERRUPTED = 1, 130

Src = Annotated[str, typer.Argument(metavar="SRC", help="A folder tree, one file, or a URL such as s3://.")]
Steps = Annotated[
    list[str] | None, typer.Argument(metavar="[STEP]...", help="Such as blur:5; see `pixmill steps`.")
]
Device = Annotated[str | None, value("auto|cpu|gpu|gpu:N", "auto takes a GPU if one is usable.")]
Color = Annotated[str | None, value("auto|rgb|gray|rgba", "auto keeps grey and alpha.")]
Volume = Annotated[bool, flag("--volume", "Pages, frames or an array's first axis are depth.")]
Every = Annotated[int | None, value("N", "Keep every Nth video frame.")]
Fps = Annotated[float | None, value("F", "Keep F video frames a second.")]
Labels = Annotated[str | None, value("yolo|FILE.yaml|FILE.json", "YOLO or COCO labels follow the pixels.")]
Masks = Annotated[str | None, value("DIR", "A folder of class masks, which are labels and not pictures.")]
MaskFill = Annotated[int | None, value("N", "The class of a mask's padding. 0 by default.")]
Seed = Annotated[int | None, value("N", "Decides the random choices. 0 by default.")]
Exact = Annotated[bool, flag("--exact", "Decode JPEG on the CPU: the same bytes everywhere.")]
Json = Annotated[bool, flag("--json", "Print the result as one JSON object.")]
Quiet = Annotated[bool, flag("--quiet", "Of the messages, print failures only.")]
Workers = Annotated[int | None, value("N", "Worker processes; by default one for each core.")]
MaxPixels = Annotated[int | None, value("N", "Refuse larger frames. 500 million by default.")]
Ray = Annotated[str | None, value("local|ADDRESS", "Run on Ray: every GPU, every node.")]
