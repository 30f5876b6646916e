"""Which of a TIFF's planes are channels, depth and time, by ImageJ's, OME's or a microscope's account."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from tifffile import RESUNIT, TiffFile, TiffPage

from ....kernels.geometry import Array
from ...errors import PixmillError
from ..axes import MILLIMETRES, Axes
from ..picture import ReadOptions, damaged, truncated
from .descriptions import OME_NO_UNIT

_MICROSCOPES = ("lsm", "stk", "fluoview", "sis", "nih", "svs", "scn", "qpi", "bif", "philips")
_BESIDE_A_SLIDE = ("Thumbnail", "Label", "Macro")
_MOST_BANDS, _LEAST_SIDE = 24, 32
"""No one has so many frames that are so narrow."""
_LAYOUT_AXES = str.maketrans("fdc", "TZC")
_IMAGEJ_UNITS = {"micron": "µm", "microns": "µm", "um": "µm", "\\u00B5m": "µm", "sec": "s", "pixel": ""}
_IMAGEJ_VALUE_KEYS = ("mode", "cf", "c0", "c1", "c2", "c3", "c4", "vunit")


class Stack(NamedTuple):
    planes: Array
    """`[T, Z, C]`: the number of each one's page."""
    axes: Axes
    is_packed: bool = False
    """Whether the planes all lie behind the first page's directory, and are numbered as they lie."""
    names: tuple[str, ...] = ()
    imagej: dict[str, Any] | None = None
    series: int = 1
    rows: int = 0
    """So many pages are the rows of one picture, and their columns are its bands."""
    white: int | None = None
    """The highest level, if the account gives 16-bit samples fewer bits."""


def find_stack(file: TiffFile, shown: Sequence[int], count: int, options: ReadOptions) -> Stack:
    """`shown` are those of the `count` pages that are no preview or mask."""
    first = file.pages.first
    if file.is_ome and (stack := _ome(first, count)):
        return stack
    if file.is_imagej:
        return _imagej(file, shown)
    axes = _resolution(first)
    has_axes = re.search(r'"axes"|"truncated": true', first.shaped_description or "") or first.imagedepth > 1
    if has_axes or any(getattr(file, f"is_{kind}") for kind in _MICROSCOPES):
        return _series(file, axes)
    if len(shown) > 1:
        return _array(first, shown, axes, options)
    return Stack(np.reshape(shown, (1, -1, 1)), axes)


def _array(first: TiffPage, shown: Sequence[int], axes: Axes, options: ReadOptions) -> Stack:
    """Saved without names for its axes. tifffile takes the last two for a page, whatever they are."""
    shape = [int(length) for length in re.findall(r"\d+", (first.shaped_description or "").partition("]")[0])]
    page = [first.imagelength, first.imagewidth]
    if first.samplesperpixel == 1 and (stack := _laid_out(shown, shape[:-2], axes, options.layout or "")):
        return stack
    if shape == [len(shown), *page] and first.samplesperpixel == 1 and not options.volume:
        height, width, bands = shape
        is_narrow = bands <= _MOST_BANDS and min(height, width) >= max(_LEAST_SIDE, 2 * bands)
        if is_narrow or options.layout == "hwc":
            return Stack(np.zeros((1, 1, 1), int), Axes(), rows=height)
    leading = [length for length in shape[: -len(first.shape)] if length > 1]
    if options.volume and len(leading) > 1 and math.prod(leading) == len(shown):
        raise PixmillError(
            f"its pages are {'x'.join(map(str, leading))}, and it does not say which of these is depth; "
            "add a --layout such as cdhw, or save it with axes, such as tifffile's metadata={'axes': 'ZCYX'}"
        )
    return Stack(np.reshape(shown, (1, -1, 1)), axes)


def _laid_out(shown: Sequence[int], lengths: list[int], axes: Axes, layout: str) -> Stack | None:
    """By a channel-first layout, if it has an axis for each of the `lengths` that the pages come in."""
    lengths = lengths if math.prod(lengths) == len(shown) else [len(shown)]
    named = layout.removesuffix("hw").translate(_LAYOUT_AXES)
    if not layout.endswith("hw") or len(named) != len(lengths):
        return None
    sizes = {axis: 1 for axis in "TZC" if axis not in named} | dict(zip(named, lengths, strict=True))
    order = "".join(sizes)
    return Stack(_arranged(np.array(shown), order, sizes), replace(axes, dialect="ome", order=order))


def _resolution(page: TiffPage) -> Axes:
    units: dict[int, str] = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm"}
    match page.tags.valueof(283), page.tags.valueof(282):
        case (int(rows), int(high)), (int(columns), int(wide)) if min(rows, high, columns, wide) > 0:
            return Axes(spacing=(None, high / rows, wide / columns), unit=units.get(page.resolutionunit, ""))
    return Axes()


def _arranged(numbers: Array, order: str, sizes: dict[str, int]) -> Array:
    """`[T, Z, C]`, from pages in that order."""
    return numbers.reshape([sizes[axis] for axis in order]).transpose([order.index(axis) for axis in "TZC"])


def _joined(series: list[Array]) -> Array:
    if len({each.shape[1:] for each in series}) > 1:
        raise PixmillError(f"holds {len(series)} series of different shapes; save each as a file of its own")
    return np.concatenate(series)


def _imagej(file: TiffFile, shown: Sequence[int]) -> Stack:
    stated, first = file.imagej_metadata or {}, file.pages.first
    sizes = {
        axis: stated.get(key, 1) for axis, key in zip("TZC", ("frames", "slices", "channels"), strict=True)
    }
    images = stated.get("images", 1)
    if first.samplesperpixel == sizes["C"] and images != math.prod(sizes.values()):
        sizes["C"] = 1  # Bio-Formats calls the samples of one page channels
    if math.prod(sizes.values()) == 1:
        sizes["Z"] = max(images if first.samplesperpixel == 1 else 1, len(shown))
    count = math.prod(sizes.values())
    is_packed = len(shown) == 1 < count and first.is_final  # so ImageJ saves more than 4 GB
    if is_packed and first.dataoffsets[0] + count * first.nbytes > file.filehandle.size:
        raise truncated("TIFF")
    if count != len(shown) and not is_packed:
        if len(shown) > 1 and sizes["C"] > 1:
            raise damaged("TIFF", f"ImageJ's description gives {count} pages, but it has {len(shown)}")
        # Programs copy the description when they take pages out of a stack.
        return Stack(np.reshape(shown, (1, -1, 1)), _resolution(first))
    order = str(stated.get("order", "czt")).upper()[::-1]
    planes = _arranged(
        np.arange(count) if is_packed else np.array(shown), order if len(order) == 3 else "TZC", sizes
    )
    axes = _resolution(first)
    unit, time_unit = str(stated.get("unit", axes.unit)), str(stated.get("tunit", "s"))
    axes = replace(
        axes,
        dialect="imagej",
        spacing=(_positive(stated.get("spacing", 1 if "unit" in stated else None)), *axes.spacing[1:]),
        unit=_IMAGEJ_UNITS.get(unit, unit),
        interval=_positive(stated.get("finterval")),
        time_unit=_IMAGEJ_UNITS.get(time_unit, time_unit),
    )
    return Stack(
        planes, axes, is_packed, imagej={key: stated[key] for key in _IMAGEJ_VALUE_KEYS if key in stated}
    )


def _ome(first: TiffPage, count: int) -> Stack | None:
    """Of a set in several files, the part in this one. tifffile would add zeros for the rest."""
    root = ElementTree.fromstring(first.description)
    found = [
        (pixels, planes)
        for pixels in root.iterfind("{*}Image/{*}Pixels")
        if (planes := _ome_planes(pixels, root.get("UUID"), first.samplesperpixel, count)) is not None
    ]
    if not found:
        return None
    pixels = found[0][0]
    unit = pixels.get("PhysicalSizeXUnit", "µm")

    def length(axis: str) -> float | None:
        size, own = _positive(pixels.get(f"PhysicalSize{axis}")), pixels.get(f"PhysicalSize{axis}Unit", "µm")
        if size and own != unit:
            return size * MILLIMETRES[own] / MILLIMETRES[unit] if {own, unit} <= MILLIMETRES.keys() else None
        return size

    axes = Axes(
        "ome",
        pixels.attrib["DimensionOrder"][:1:-1],
        spacing=(length("Z"), length("Y"), length("X")),
        unit={OME_NO_UNIT: "", "in": "inch"}.get(unit, unit),
        interval=_positive(pixels.get("TimeIncrement")),
        time_unit=pixels.get("TimeIncrementUnit", "s"),
    )
    planes = _joined([planes for _, planes in found])
    names = tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel"))
    bits = max(_positive(each.get("SignificantBits")) or 16 for each, _ in found)
    return Stack(
        planes,
        axes,
        names=names if len(names) == planes.shape[2] else (),
        series=len(found),
        white=2 ** int(bits) - 1 if 8 <= bits < 16 else None,
    )


def _ome_planes(pixels: ElementTree.Element, uuid: str | None, samples: int, count: int) -> Array | None:
    order = pixels.attrib["DimensionOrder"][:1:-1]
    sizes = {axis: int(pixels.attrib[f"Size{axis}"]) for axis in order}
    sizes["C"] = max(sizes["C"] // samples, 1)
    shape, pages = tuple(sizes.values()), dict[int, int]()
    runs = pixels.findall("{*}TiffData")
    if uuid or len({run.findtext("{*}UUID") for run in runs}) > 1:
        runs = [run for run in runs if run.findtext("{*}UUID", uuid) == uuid]
    for run in runs:
        start = int(np.ravel_multi_index([int(run.get(f"First{axis}", 0)) for axis in order], shape))
        page, length = int(run.get("IFD", 0)), int(run.get("PlaneCount", 1 if "IFD" in run.attrib else count))
        if (length := min(length, math.prod(shape) - start)) > count - page or len(pages) > count:
            return None  # programs copy the description when they take pages out of a stack
        pages.update(zip(range(start, start + length), range(page, page + length), strict=True))
    if not pages:
        return None
    places = sorted(pages)
    held = {
        axis: len(set(each.tolist()))
        for axis, each in zip(order, np.unravel_index(places, shape), strict=True)
    }
    if math.prod(held.values()) != len(places):
        raise PixmillError("its OME stack lacks some planes; save a whole one")
    return _arranged(np.array([pages[each] for each in places]), order, held)


def _series(file: TiffFile, axes: Axes) -> Stack:
    """As tifffile makes them out. Axes that are neither channels nor depth count as time."""
    found, order, is_packed = [], "TZC", False
    for series in file.series:
        page = series.keyframe
        if page.is_reduced or page.is_mask or series.name in _BESIDE_A_SLIDE:
            continue
        count = series.size // (page.size // page.imagedepth)
        is_packed = len(series.pages) == 1 < count
        if count > file.filehandle.size or (is_packed and (page.index or len(file.series) > 1)):
            raise PixmillError("its series cannot be told apart; save each as a file of its own")
        numbers = np.arange(count) if is_packed else np.array([each.index for each in series.pages if each])
        letters, shape = "", list[int]()
        for letter, length in zip(series.axes.replace("S", "C"), series.shape, strict=True):
            if math.prod(shape) < count:
                letters, shape = letters + letter, [*shape, length]
        if len(letters) == 1 and letters not in "TC":
            letters = "Z"
        kinds = [letter if letter in "ZC" else "T" for letter in letters]
        sizes = {
            axis: math.prod(n for n, kind in zip(shape, kinds, strict=True) if kind == axis) for axis in "TZC"
        }
        sorting = sorted(range(len(kinds)), key=lambda axis: "TZC".index(kinds[axis]))
        found.append(numbers.reshape(shape).transpose(sorting).reshape(list(sizes.values())))
        order = "".join(dict.fromkeys([*kinds, *"TZC"]))
    planes = _joined(found)
    if planes.size > planes.shape[1]:
        axes = replace(axes, dialect="ome", order=order)
    return Stack(planes, axes, is_packed, series=len(found))


def _positive(value: Any) -> float | None:
    try:
        return abs(float(value)) if 0 < abs(float(value)) < math.inf else None
    except (TypeError, ValueError):
        return None
