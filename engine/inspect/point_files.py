"""Tables of points, as `diff` compares them: coordinates within the tolerance, and other cells as text."""

from ..codecs.formats import CSV
from ..codecs.points import PointFile, read_points
from ..errors import Outage, PixmillError
from ..labels.base import read_file
from ..sources import Source


def holds_points(source: Source, name: str) -> bool:
    """Other tables, such as a list of classes, are notes."""
    try:
        read_points(read_file(source, name), CSV)
    except Outage:
        raise
    except PixmillError:
        return False
    return True


def other_cells(file: PointFile) -> list[list[str]]:
    """For each point, what its row holds besides the coordinates."""
    sheet = file.sheet
    assert sheet
    moved = sheet.columns.values()
    rows = (enumerate(row.cells(sheet.delimiter)) for row in sheet.rows)
    return [[cell for column, cell in row if cell and column not in moved] for row in rows]


def check_same_cells(a: list[list[str]], b: list[list[str]]) -> None:
    for number, (ours, theirs) in enumerate(zip(a, b, strict=False), 1):
        if ours != theirs:
            raise PixmillError(f"the cells beside the coordinates differ at point {number}")
