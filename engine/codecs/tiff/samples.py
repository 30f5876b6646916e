"""One page's samples: as they are stored, and as the picture that they stand for."""

from copy import copy

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TIFF, TiffPage

from ....kernels.geometry import Array
from ...errors import PixmillError
from ..inks import inks_to_rgb
from ..levels import white_level
from ..orientation import known_orientation, upright
from ..picture import Data
from .geo import read_nodata

_ORIENTATION, _INK_SET, _MAX_SAMPLE_VALUE = 274, 332, 281
_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_UNREAD = (PHOTOMETRIC.ITULAB, PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV)


def check_readable(page: TiffPage) -> None:
    """Name what a sound file holds that cannot be read."""
    if page.dtype is None or page.dtype.kind == "c":
        kind = "complex" if page.dtype else f"{page.bitspersample}-bit"
        raise PixmillError(f"a TIFF of such {kind} samples is not supported; save it as uint16 or float32")
    if page.photometric in _UNREAD:
        raise PixmillError(f"a TIFF in {PHOTOMETRIC(page.photometric).name} is not supported; save it as RGB")
    if page.compression not in TIFF.DECOMPRESSORS and not _needs_libtiff(page):
        name = getattr(page.compression, "name", page.compression)
        raise PixmillError(f"TIFF compression {name} is not supported; save it with LZW or Deflate")


def orientation_of(page: TiffPage) -> int:
    return known_orientation(page.tags.valueof(_ORIENTATION))


def stored_samples(page: TiffPage, data: Data, skip: int = 0) -> Array:
    """`[D, H, W, S]`, where possible as a view of the file. `skip` passes over planes that lie in a row."""
    assert page.dtype
    if _needs_libtiff(page):
        rgba = imagecodecs.tiff_decode(data, index=page.index, asrgb=True)
        flipped = upright(rgba, (orientation_of(page) - 1) % 4 + 1)  # undoes libtiff's flips
        return np.asarray(flipped[None, ..., : page.samplesperpixel])
    if page.is_final:
        start = page.dataoffsets[0] + skip * page.nbytes
        samples = np.ndarray(page.shaped, page.dtype.newbyteorder(page.parent.byteorder), data, start)
        samples = np.require(samples, page.dtype, "A")
    elif page.compression == COMPRESSION.LERC:  # tifffile ignores its masks, which stand for NaN or alpha
        samples = imagecodecs.tiff_decode(data, index=page.index).reshape(page.shaped)
    else:
        page.nodata = read_nodata(page) or 0  # for absent tiles; tifffile has 0 for float32's lowest value
        samples = _without_conversion(page).asarray(squeeze=False, maxworkers=1, buffersize=1 << 22)
    return samples[0] if len(samples) == 1 else np.moveaxis(samples[..., 0], 0, -1)


def _without_conversion(page: TiffPage) -> TiffPage:
    """tifffile takes a JPEG of any three bands for YCbCr, and fails on one that is a plane of RGB."""
    if page.compression != COMPRESSION.JPEG or page.photometric == PHOTOMETRIC.YCBCR:
        return page
    page = copy(page)
    if page.planarconfig == PLANARCONFIG.SEPARATE:
        page.photometric = PHOTOMETRIC.MINISBLACK
    elif page.samplesperpixel == 3:
        page.photometric, page.extrasamples = PHOTOMETRIC.RGB, ()
    return page


def _needs_libtiff(page: TiffPage) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR:
        is_converted = (
            page.compression in TIFF.IMAGE_COMPRESSIONS and page.planarconfig == PLANARCONFIG.CONTIG
        )
        return not is_converted or page.compression == COMPRESSION.OJPEG
    return page.compression in (COMPRESSION.OJPEG, COMPRESSION.THUNDERSCAN)


def alpha_index(page: TiffPage) -> int | None:
    first = page.samplesperpixel - len(page.extrasamples)
    found = (first + at for at, kind in enumerate(page.extrasamples) if kind in _ALPHAS and first + at > 0)
    return next(found, None)


def is_cmyk(page: TiffPage) -> bool:
    """Other inks are bands like any."""
    inks = page.samplesperpixel - (alpha_index(page) is not None)
    is_four = page.photometric == PHOTOMETRIC.SEPARATED and inks == 4 and page.tags.valueof(_INK_SET, 1) == 1
    return is_four and page.bitspersample in (8, 16) and page.sampleformat == 1


def is_lab(page: TiffPage) -> bool:
    return page.photometric in _LAB and page.samplesperpixel >= 3 and page.bitspersample in (8, 16)


def stated_white(page: TiffPage) -> int | None:
    """Of 9 to 16 bits."""
    if page.dtype != np.uint16 or page.photometric == PHOTOMETRIC.PALETTE:
        return None
    stated = int(np.max(page.tags.valueof(_MAX_SAMPLE_VALUE, 0)))
    white = min(stated or 0xFFFF, 2**page.bitspersample - 1)
    return white if white < 0xFFFF else None


def shown_samples(
    page: TiffPage, samples: Array, has_palette: bool, icc: bytes | None = None
) -> tuple[Array, Array | None]:
    """`[H, W, S]` as grey, RGB or bands, and the straight alpha that was among them. `icc` is for inks."""
    alpha, index = None, alpha_index(page)
    if index is not None:
        samples, alpha = np.delete(samples, index, axis=-1), _widened(samples[..., index], page)
    if has_palette:
        return _palette(page).take(samples[..., 0], axis=0, mode="clip"), alpha
    samples = _widened(samples, page)
    if alpha is not None and EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
        samples = _divided(samples, alpha[..., None], white_level(samples.dtype, stated_white(page)))
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        samples = _inverted(samples, page)
    elif is_cmyk(page):
        samples = inks_to_rgb(samples, icc)
    elif is_lab(page):
        samples, alpha = _from_lab(samples, page), None if alpha is None else _high_byte(alpha)
    return samples, alpha


def _inverted(samples: Array, page: TiffPage) -> Array:
    if samples.dtype.kind == "i":
        return ~samples
    full = white_level(samples.dtype, stated_white(page))
    return np.asarray(full - (samples if samples.dtype.kind == "f" else np.minimum(samples, full)))


def _widened(samples: Array, page: TiffPage) -> Array:
    """Fewer than 8 bits are spread over 0 to 255."""
    bits = page.bitspersample
    if isinstance(bits, tuple) or bits >= 8:  # tifffile spreads 5, 6 and 5 bits itself
        return samples
    levels = np.rint(np.arange(2**bits) * (255 / (2**bits - 1))).astype(np.uint8)
    return np.asarray(levels.take(samples.view(np.uint8), mode="clip"))


def _palette(page: TiffPage) -> Array:
    colors = np.asarray(page.colormap).reshape(3, -1).T
    return np.asarray(colors >> 8 if colors.max() > 255 else colors, np.uint8)  # some writers give 8 bits


def _divided(colors: Array, alpha: Array, full: float) -> Array:
    with np.errstate(all="ignore"):
        if colors.dtype.kind == "f":
            return np.where(alpha > 0, colors / alpha, colors)
        wide = "uint16" if colors.dtype == np.uint8 else "int64"
        return np.asarray(np.minimum(colors.astype(wide) * full // alpha.astype(wide), full), colors.dtype)


def _from_lab(samples: Array, page: TiffPage) -> Array:
    from PIL import Image

    lab = _high_byte(samples[..., :3])
    if page.photometric == PHOTOMETRIC.ICCLAB:  # its a and b have no sign
        lab = lab ^ np.array([0, 128, 128], np.uint8)
    return np.asarray(Image.frombytes("LAB", lab.shape[1::-1], lab.tobytes()).convert("RGB"))


def _high_byte(samples: Array) -> Array:
    return np.asarray(samples >> 8 * (samples.itemsize - 1)).astype(np.uint8)
