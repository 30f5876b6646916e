"""GeoTIFF: where the pixels lie on the earth, and GDAL's metadata."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffPage

from ....kernels.geometry import Array
from ...motion import Motion
from ..axes import Item
from ..formats import TIFF, Format

Tag: TypeAlias = tuple[int, str, int, Any, bool]
"""For tifffile: a code, a type, a count, the value, and whether it is for the first page alone."""

NODATA = 42113
_SCALE, _TIEPOINTS, _TRANSFORMATION, _RPC, _METADATA = 33550, 33922, 34264, 50844, 42112
_KEYS, _KEY_DOUBLES, _KEY_TEXTS = 34735, 34736, 34737
_RASTER_TYPE, _PIXEL_IS_POINT = 1025, 2
_PALETTE = "colorinterp", "Palette"
_RPC_OFFSETS, _RPC_SCALES = [3, 2], [8, 7]
"""Where those of x and y are among the coefficients."""


@dataclass(frozen=True, eq=False)
class GeoReference:
    affine: Array | None
    """4x4, from `(x, y, z, 1)` in the raster to the map."""
    control_points: Array | None
    """Rows of x, y and z in the raster, and the same on the map."""
    rpc: Array | None
    """The rational polynomials of a satellite's camera."""
    is_point: bool
    """Whether the raster's 0 is the middle of the first pixel, and not its corner."""
    keys: tuple[Tag, ...]
    items: tuple[Item, ...]
    """GDAL's metadata of the whole file."""
    is_lost: bool = False
    """Whether a turn has taken polynomials that were its only position."""

    def is_held_by(self, format: Format) -> bool:
        if self.is_lost:
            return False
        return format == TIFF or all(each is None for each in (self.affine, self.control_points, self.rpc))

    def moved(self, motion: Motion) -> "GeoReference":
        matrix = np.array(motion.matrix)
        affine, points, rpc = self.affine, self.control_points, self.rpc
        raster = _between_centres(matrix) if self.is_point else matrix
        if affine is not None:
            back = np.eye(4)
            back[np.ix_([0, 1, 3], [0, 1, 3])] = np.linalg.inv(raster)
            affine = affine @ back
        if points is not None:
            points = np.hstack([points[:, :2] @ raster[:2, :2].T + raster[:2, 2], points[:, 2:]])
        if rpc is not None and matrix[0, 1] == matrix[1, 0] == 0:
            rpc, scales = rpc.copy(), matrix.diagonal()[:2]
            rpc[_RPC_OFFSETS] = rpc[_RPC_OFFSETS] * scales + _between_centres(matrix)[:2, 2]
            rpc[_RPC_SCALES] *= scales
        else:  # each polynomial gives one axis, so they cannot follow a turn
            rpc = None
        is_lost = self.is_lost or (
            self.rpc is not None and all(each is None for each in (affine, points, rpc))
        )
        return replace(self, affine=affine, control_points=points, rpc=rpc, is_lost=is_lost)

    def tags(self, band_items: tuple[Item, ...]) -> list[Tag]:
        numbers = {_TIEPOINTS: self.control_points, _RPC: self.rpc}
        if (affine := self.affine) is not None:
            if affine[0, 1] == affine[1, 0] == 0 and affine[0, 0] > 0 > affine[1, 1]:  # north is up
                numbers[_SCALE] = affine.diagonal()[:3] * (1, -1, 1)
                numbers[_TIEPOINTS] = np.array([0, 0, 0, *affine[:3, 3]])
            else:
                numbers[_TRANSFORMATION] = affine
        tags = [_numbers(code, "d", values) for code, values in numbers.items() if values is not None]
        root = ElementTree.Element("GDALMetadata")
        for attributes, text in self.items + band_items:
            ElementTree.SubElement(root, "Item", attributes).text = text
        if len(root):
            tags.append(text_tag(_METADATA, ElementTree.tostring(root, "unicode")))
        return [*tags, *self.keys]


def read_reference(page: TiffPage, items: tuple[Item, ...]) -> GeoReference | None:
    scale, points, affine, rpc, keys, doubles = (
        np.ravel(page.tags.valueof(code)) if code in page.tags else None
        for code in (_SCALE, _TIEPOINTS, _TRANSFORMATION, _RPC, _KEYS, _KEY_DOUBLES)
    )
    if scale is not None and points is not None and scale[:2].all():
        affine = np.diag([scale[0], -scale[1], scale[2] if len(scale) > 2 else 0, 1.0])
        affine[:3, 3] = points[3:6] - affine[:3, :3] @ points[:3]
    if affine is not None:
        affine, points = affine.reshape(4, 4), None
    elif points is not None:
        points = points.reshape(-1, 6)
    carried, is_point = [], False
    if keys is not None:
        carried.append(_numbers(_KEYS, "H", keys))
        entries = keys[: len(keys) // 4 * 4].reshape(-1, 4).tolist()
        is_point = [_RASTER_TYPE, 0, 1, _PIXEL_IS_POINT] in entries
    if doubles is not None:
        carried.append(_numbers(_KEY_DOUBLES, "d", doubles))
    if texts := page.tags.get(_KEY_TEXTS):  # the keys count its bytes, which tifffile would trim and decode
        page.parent.filehandle.seek(texts.valueoffset)
        carried.append((_KEY_TEXTS, "s", 0, page.parent.filehandle.read(texts.count), True))
    if affine is None and points is None and rpc is None and not carried and _METADATA not in page.tags:
        return None
    return GeoReference(affine, points, rpc, is_point, tuple(carried), items)


def read_metadata(page: TiffPage, notes: list[str]) -> tuple[tuple[Item, ...], tuple[Item, ...]]:
    """GDAL's items for the whole file and for its bands, but for those that describe the pixels as stored."""
    whole, of_bands = list[Item](), list[Item]()
    try:
        items = list(ElementTree.fromstring(page.tags.valueof(_METADATA, "<none/>")))
    except ElementTree.ParseError:
        notes.append("unreadable GDAL metadata left out")
        return (), ()
    for item in items:
        if item.get("name", "").startswith("STATISTICS_"):
            notes.append("GDAL's statistics left out, as steps change them")
        elif item.get("domain") != "IMAGE_STRUCTURE" and (item.get("role"), item.text) != _PALETTE:
            (of_bands if "sample" in item.attrib else whole).append(Item(item.attrib, item.text or ""))
    return tuple(whole), tuple(of_bands)


def read_nodata(page: TiffPage, stated: str | None = None) -> float | None:
    """As its samples hold it. None also where they cannot. As for GDAL, one `stated` beside the file wins."""
    assert page.dtype
    try:
        value = float((stated or page.tags.valueof(NODATA, "")).replace(",", "."))
    except ValueError:
        return None
    with np.errstate(all="ignore"):
        held = np.array(value).astype(page.dtype)
    return float(held) if page.dtype.kind == "f" or held == value else None


def text_tag(code: int, text: str) -> Tag:
    return code, "s", 0, text.encode(), True


def _numbers(code: int, kind: str, values: Array) -> Tag:
    return code, kind, values.size, (values.ravel() + 0).tolist(), True  # without negative zeros


def _between_centres(matrix: Array) -> Array:
    """The same transform, for coordinates in which a pixel's middle is a whole number."""
    result = matrix.astype(float)
    result[:2, 2] += matrix[:2, :2].sum(axis=1) / 2 - 0.5
    return result
