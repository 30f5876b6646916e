"""A TIFF as a `Picture`: its pages, put together by its own axes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from ....kernels.geometry import Array
from ...errors import PixmillError
from ..axes import Axes, Channels
from ..colors import CHANNELS, fitting_icc, with_channels
from ..levels import white_level
from ..metadata import carried_from_tiff
from ..narrowing import held_nodata, held_type, narrowed, narrowing_notes
from ..orientation import turning, upright
from ..picture import Data, Picture, Planes, ReadOptions
from . import geo
from .samples import (
    alpha_index,
    check_readable,
    is_cmyk,
    is_lab,
    orientation_of,
    shown_samples,
    stated_white,
    stored_samples,
)
from .stacks import find_stack
from .structure import check_page, decoding, open_tiff

_COLORED = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)


class _Form(NamedTuple):
    """Of a page, as it is shown."""

    height: int
    width: int
    channels: int
    dtype: np.dtype[Any]
    alpha: bool


def read(data: Data, options: ReadOptions) -> Picture[Any]:
    with decoding():
        tiff = _Tiff(data, options)
    return tiff.picture()


def read_values(data: Data, options: ReadOptions) -> tuple[Picture, dict[str, Any]]:
    """A mask's samples as they are stored, and the settings for tifffile that show them as before."""
    with decoding():
        tiff = _Tiff(data, options, as_values=True)
        page, looks = tiff.first, dict[str, Any]()
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            looks = {"photometric": "miniswhite"}
        elif page.colormap is not None and page.dtype in (np.uint8, np.uint16) and page.samplesperpixel == 1:
            colors = np.pad(page.colormap, ((0, 0), (0, 256**page.dtype.itemsize - page.colormap.shape[1])))
            looks = {"photometric": "palette", "colormap": colors}
        nodata = geo.read_nodata(page)
    return replace(tiff.picture(), nodata=nodata, white=None), looks


class _Tiff:
    def __init__(self, data: Data, options: ReadOptions, as_values: bool = False) -> None:
        self._data, self._options, self._as_values = data, options, as_values
        self._file, self._directories = open_tiff(data)
        self._masks: dict[int, int] = {}
        self._whole: Array | None = None
        shown, examples = self._survey()
        self._stack = find_stack(self._file, shown, len(self._directories), options)
        numbers = [0] if self._stack.is_packed else self._stack.planes.ravel().tolist()
        self.first = self._page(numbers[0])
        check_readable(self.first)
        self._icc = icc if isinstance(icc := self.first.iccprofile, bytes) else None
        self._notes = list[str]()
        self._stored_nodata = None if as_values else geo.read_nodata(self.first, options.nodata)
        self._outer_mask = self._read_mask(options.mask) if options.mask is not None else None
        self._form = self._common_form(numbers, examples)
        form, count = self._form, self._stack.planes.size
        options.check_size(form.width, form.height, count * math.ceil(form.channels / 4))

    def _page(self, number: int) -> TiffPage:
        """Parsed anew each time, since a long stack's directories would fill the memory."""
        if number == 0:
            return self._file.pages.first
        self._file.filehandle.seek(self._directories[number])
        return TiffPage(self._file, number)

    def _read_mask(self, data: bytes) -> Array:
        try:
            with decoding():
                page = open_tiff(data)[0].pages.first
                check_page(page, data, self._options)
                if page.shaped[2:4] != self.first.shaped[2:4]:
                    raise PixmillError("it has another size")
                return np.asarray(stored_samples(page, data)[0].any(axis=2))
        except PixmillError as error:
            raise PixmillError(f"the .msk file beside it cannot be used: {error}") from None

    def _survey(self) -> tuple[list[int], list[int]]:
        """The pages that are no preview or mask, and for every page the first that is stored as it is."""
        shown, examples, firsts = list[int](), list[int](), dict[object, int]()
        for number in range(len(self._directories)):
            page = self._page(number)
            check_page(page, self._data, self._options)
            examples.append(firsts.setdefault((page.hash, orientation_of(page)), number))
            if not (page.is_reduced or page.is_mask):
                shown.append(number)
            elif shown and not page.is_reduced and page.shaped[2:4] == self._page(shown[-1]).shaped[2:4]:
                self._masks[shown[-1]] = number
        return shown or [0], examples

    def _common_form(self, numbers: list[int], examples: list[int]) -> _Form:
        """Grey and colour pages may be mixed, and so may 8 and 16 bits."""
        kinds = {(examples[number], number in self._masks): place for place, number in enumerate(numbers)}
        forms = {place: self._form_of(numbers[place]) for place in sorted({0, *kinds.values()})}
        first = forms[0]
        for place, form in forms.items():
            if form[:2] != first[:2]:
                raise PixmillError(
                    f"page {place + 1} is {form.width}x{form.height} but page 1 is "
                    f"{first.width}x{first.height}; save pages of different sizes as separate files"
                )
        if len(set(forms.values())) == 1:
            return first
        colors = {form.channels - form.alpha for form in forms.values()}
        types = {form.dtype.name for form in forms.values()}
        if self._as_values or not (colors <= {1, 3} and types <= {"uint8", "uint16"}):
            raise PixmillError("its pages differ in bands or type; save them as separate files")
        alpha = any(form.alpha for form in forms.values())
        return _Form(first.height, first.width, max(colors) + alpha, np.result_type(*types), alpha)

    def _form_of(self, number: int) -> _Form:
        page = self._page(number)
        check_readable(page)
        if page.imagedepth > 1 and not self._stack.is_packed:
            raise PixmillError("its pages are volumes; save each as a file of its own")
        size, samples = (page.imagelength, page.imagewidth), page.samplesperpixel
        if self._stack.rows:
            size, samples = (self._stack.rows, page.imagelength), page.imagewidth
        blank, mask = np.zeros((1, 1, samples), page.dtype), np.ones((1, 1), bool)
        is_masked = number in self._masks or self._outer_mask is not None
        pixel, alpha = self._shown(page, blank, mask if is_masked else None)
        height, width = size[::-1] if self._orientation(page) >= 5 else size
        return _Form(height, width, pixel.shape[2], pixel.dtype, alpha)

    def _orientation(self, page: TiffPage) -> int:
        return 1 if self._options.as_stored else orientation_of(page)

    def _has_palette(self, page: TiffPage) -> bool:
        """ImageJ's palette of a channel, or of 16 bits, is only how it displays measurements."""
        is_display = self._file.is_imagej and (self._stack.planes.shape[2] > 1 or page.bitspersample != 8)
        return page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and not is_display

    def _shown(self, page: TiffPage, samples: Array, mask: Array | None) -> tuple[Array, bool]:
        """The pixels, and whether their last channel is alpha."""
        if self._as_values:
            return samples, alpha_index(page) == samples.shape[2] - 1
        if self._has_palette(page) and self._stored_nodata is not None:  # another entry may have its colour
            is_valid = samples[..., 0] != self._stored_nodata
            mask = is_valid if mask is None else mask & is_valid
        samples = narrowed(samples, self._stored_nodata)
        colors, alpha = shown_samples(
            page, samples, self._has_palette(page), None if self._options.as_stored else self._icc
        )
        if mask is not None and (nodata := self._nodata()) is not None:
            if self._stored_nodata is None and colors.dtype == np.uint16:  # a saturated pixel is still valid
                colors = np.minimum(colors, np.uint16(nodata - 1))
            colors = np.where(mask[..., None], colors, colors.dtype.type(nodata))
        elif mask is not None:
            opaque = white_level(colors.dtype, stated_white(page)) if alpha is None else alpha
            alpha = np.where(mask, opaque, 0).astype(colors.dtype)
        return (colors, False) if alpha is None else (np.dstack([colors, alpha]), True)

    def _nodata(self) -> float | None:
        """As the pixels hold it. A mask marks with it what is no picture, and so cannot have alpha."""
        page, stored = self.first, self._stored_nodata
        assert page.dtype
        if self._as_values or self._has_palette(page) or is_cmyk(page) or is_lab(page):
            return None
        dtype = held_type(page.dtype)
        if stored is not None:
            pixel = np.full((1, 1, page.samplesperpixel), held_nodata(stored, page.dtype), dtype)
            is_changed = page.photometric == PHOTOMETRIC.MINISWHITE or page.bitspersample < 8
            return float((shown_samples(page, pixel, False)[0] if is_changed else pixel)[0, 0, 0])
        if not self._is_masked:
            return None
        if dtype.kind != "u":
            return math.nan if dtype.kind == "f" else float(np.iinfo(dtype).min)
        # Unmarked, the white that replaces alpha would pass for a measurement.
        is_plain = page.samplesperpixel - (alpha_index(page) is not None) in (1, 3)
        loses_alpha = is_plain and (self._options.color in ("gray", "rgb") or not self._options.keep_alpha)
        return float(np.iinfo(dtype).max) if dtype == np.uint16 and loses_alpha else None

    @property
    def _is_masked(self) -> bool:
        return bool(self._masks) or self._outer_mask is not None

    def _plane(self, number: int) -> Array:
        page, mask = self.first if self._stack.is_packed else self._page(number), self._outer_mask
        if self._stack.rows:
            rows = (stored_samples(self._page(row), self._data) for row in range(self._stack.rows))
            samples = np.concatenate(list(rows))[..., 0]
        elif page.imagedepth > 1:
            self._whole = stored_samples(page, self._data) if self._whole is None else self._whole
            samples = self._whole[number]
        else:
            samples = stored_samples(page, self._data, number if self._stack.is_packed else 0)[0]
        if number in self._masks and not self._as_values:
            mask = stored_samples(self._page(self._masks[number]), self._data)[0].any(axis=2)
        pixels = upright(self._shown(page, samples, mask)[0], self._orientation(page))
        if pixels.dtype != self._form.dtype:
            pixels = pixels * np.uint16(257)
        return with_channels(pixels, self._form.channels)

    def _frames(self, planes: Array) -> Iterator[Array]:
        for numbers in planes.tolist():
            with decoding():
                channels = [self._plane(number) for number in numbers]
            yield (
                np.ascontiguousarray(channels[0]) if len(channels) == 1 else np.concatenate(channels, axis=2)
            )

    def picture(self) -> Picture[Any]:
        options, form, (times, depth, pages) = self._options, self._form, self._stack.planes.shape
        if options.volume:
            planes = self._stack.planes.transpose(1, 0, 2).reshape(depth, -1)
        else:
            planes = self._stack.planes.reshape(-1, pages)
        shape = len(planes), form.height, form.width, planes.shape[1] * form.channels
        frame_bytes = (
            math.prod(shape[1:3]) * max(shape[3], CHANNELS.get(options.color, 1)) * form.dtype.itemsize
        )
        is_lazy = (
            options.lazy_bytes is not None and shape[0] > 1 and shape[0] * frame_bytes > options.lazy_bytes
        )
        if options.admit:  # a page as stored and as shown, a frame as joined, and the whole as converted
            options.admit(2 * self.first.nbytes + frame_bytes * (2 if is_lazy else 2 * shape[0]))
        pixels: Array | Planes = Planes(shape, lambda: self._frames(planes), form.dtype)
        if shape[0] == 1:
            pixels = next(iter(pixels))[None]
        elif not is_lazy:
            pixels = np.fromiter(pixels, (form.dtype, shape[1:]), shape[0])
        with decoding():
            axes = self._axes(1 if options.volume else times)
            return Picture(
                pixels,
                "volume" if options.volume else "frames" if shape[0] > 1 else "image",
                alpha=form.alpha and planes.shape[1] == 1,
                white=self._white(pixels),
                nodata=self._nodata(),
                masked=self._masked(pixels),
                times=times if options.volume else 1,
                space=axes,
                is_compressed=self.first.compression != COMPRESSION.NONE,
                icc=fitting_icc(self._icc, form.channels),
                notes=tuple(dict.fromkeys(self._notes + self._changes() + self._doubts(pixels))),
                orientation=orientation_of(self.first),
                metadata=carried_from_tiff(options, self._data),
            )

    def _masked(self, pixels: Array | Planes) -> Array | None:
        """Alpha counts as a mask too: GDAL takes it for one, and a mask is written as alpha."""
        if not (self._options.find_masked and self._form.alpha) or pixels.shape[3] != self._form.channels:
            return None
        return np.array([plane[..., -1] == 0 for plane in pixels])

    def _white(self, pixels: Array | Planes) -> int | None:
        """Some writers state a range that their samples leave."""
        white = (stated_white(self.first) or self._stack.white) if pixels.dtype == np.uint16 else None
        if not white:
            return None
        nodata = self._nodata()
        levels = (plane if nodata is None else plane[plane != nodata] for plane in pixels)
        return white if all(each.max(initial=0) <= white for each in levels) else None

    def _axes(self, times: int) -> Axes:
        page, stack, form = self.first, self._stack, self._form
        items, band_items = geo.read_metadata(page, self._notes)
        colors = form.channels - form.alpha
        is_as_stored = bool(stack.rows) or colors == page.samplesperpixel - (alpha_index(page) is not None)
        channels = Channels(
            count=stack.planes.shape[2] * form.channels,
            dtype=form.dtype.name,
            names=stack.names,
            imagej=stack.imagej or {},
            gdal=band_items if is_as_stored and alpha_index(page) in (None, colors) else (),
            per_page=form.channels,
            is_rgb=colors >= 3 and (page.photometric in _COLORED or is_lab(page) or not is_as_stored),
        )
        axes = replace(stack.axes, times=times, channels=channels, world=geo.read_reference(page, items))
        if (orientation := self._orientation(page)) != 1:
            return axes.moved(turning(orientation, times, page.imagelength, page.imagewidth))
        return axes

    def _changes(self) -> list[str]:
        page = self.first
        assert page.dtype
        notes = narrowing_notes(page.dtype)
        if is_cmyk(page) or is_lab(page):
            notes.append("CMYK converted to RGB" if is_cmyk(page) else "Lab converted to 8-bit RGB")
        if alpha_index(page) not in (None, page.samplesperpixel - 1):
            notes.append("alpha moved behind the other bands")
        if self._stack.series > 1:
            notes.append("several series joined as time")
        return notes

    def _doubts(self, pixels: Array | Planes) -> list[str]:
        """About alpha that the user may not expect."""
        page = self.first
        if not self._form.alpha or self._as_values:
            return []
        if alpha_index(page) is None:
            return ["its mask read as alpha, the last band"] if self._is_masked else []
        # Unless told otherwise, tifffile marks the last of any four bands as alpha.
        opaque = white_level(pixels.dtype, stated_white(page))
        if page.shaped_description and isinstance(pixels, np.ndarray) and opaque not in pixels[..., -1]:
            return ["alpha that is nowhere opaque; if it is a band, save it with tifffile's extrasamples=[0]"]
        return []
