"""DICOM images, in their modality's units. Of their header, only the geometry goes on."""

import io
import logging
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from pydicom import pixels, uid
from pydicom.encaps import generate_frames

from ...kernels.geometry import Array
from ..errors import PixmillError
from .axes import Axes
from .coded_sizes import coded_shape
from .colors import CHANNELS
from .narrowing import narrowed, narrowing_notes
from .picture import Data, Picture, ReadOptions, damaged, truncated, zeroed
from .scans import Pose, rescaled, rescaled_type

_PIXEL_ELEMENTS = "PixelData", "FloatPixelData", "DoubleFloatPixelData"
_DEFLATED = re.compile(rb"\x02\0\x10\0UI..1\.2\.840\.10008\.1\.2\.1\.99", re.DOTALL)
_META_LENGTH_AT = 140
_JPEG_END = b"\xff\xd9"
_SCANNER = 1
"""NIfTI's code for that space."""

logging.getLogger("pydicom").addHandler(logging.NullHandler())
warnings.filterwarnings("ignore", module=r"pydicom\.")


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (PixmillError, MemoryError):
        raise
    except EOFError:
        raise truncated("DICOM") from None
    except Exception as error:  # damaged files raise almost anything inside the codecs
        cause = " ".join(str(error).split())
        raise (truncated("DICOM") if "less than expected" in cause else damaged("DICOM", cause)) from None


def read(data: Data, options: ReadOptions) -> Picture:
    with _decoding():
        file = _open(data, options)
        shape = int(file.get("NumberOfFrames") or 1), file.Rows, file.Columns, file.get("SamplesPerPixel", 1)
        options.check_size(shape[2], shape[1], shape[0] * -(-shape[3] // 4))
    if options.admit:  # a copy of the file, and the samples as stored and as rescaled
        options.admit(
            len(data) + 12 * int(np.prod(shape[:3])) * max(shape[3], CHANNELS.get(options.color, 1))
        )
    with _decoding():
        samples, white = _shown(file, _stored(file, shape))
        return Picture(
            np.ascontiguousarray(narrowed(samples)),
            "volume" if options.volume else "frames" if shape[0] > 1 else "image",
            white=white if samples.dtype == np.uint16 and white != 0xFFFF else None,
            space=_axes(file, shape[0]),
            is_compressed=file.file_meta.TransferSyntaxUID.is_compressed,
            notes=tuple(narrowing_notes(samples.dtype)),
        )


def _open(data: Data, options: ReadOptions) -> Any:
    _check_inflation(data, options)
    file = pydicom.dcmread(io.BytesIO(data), force=True)
    if "TransferSyntaxUID" not in file.file_meta:  # a bare data set, as older systems store it
        is_implicit, is_little = file.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little else uid.ExplicitVRBigEndian
        file.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    if not any(name in file for name in _PIXEL_ELEMENTS):
        kind = uid.UID(file.get("SOPClassUID") or file.file_meta.get("MediaStorageSOPClassUID") or "")
        if "Image Storage" in kind.name or not kind.keyword:  # a cut may fall inside the kind itself
            raise PixmillError("a DICOM without pixels: it is truncated, or only its header was saved")
        raise PixmillError(f"a DICOM without pixels ({kind.name}); leave it out with --exclude")
    return file


def _check_inflation(data: Data, options: ReadOptions) -> None:
    """pydicom inflates a deflated file whole, before it reads the size."""
    if _DEFLATED.search(data, 0, 1024):
        start = _META_LENGTH_AT + 4 + int.from_bytes(data[_META_LENGTH_AT : _META_LENGTH_AT + 4], "little")
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        for at in range(start, len(data), 4096):
            size += len(inflater.decompress(data[at : at + 4096]))
            if size > max(2 * options.max_pixels, 1 << 20):
                raise PixmillError("it inflates to more than its pixels may take; raise --max-pixels")
        if not inflater.eof:
            raise truncated("DICOM")


def _stored(file: Any, shape: tuple[int, ...]) -> Array:
    """`[D, H, W, C]`, with colour as RGB."""
    syntax = file.file_meta.TransferSyntaxUID
    if syntax in (*uid.UncompressedTransferSyntaxes, uid.RLELossless):
        samples: Array = pixels.pixel_array(file, allow_excess_frames=False).reshape(shape)
        return samples.astype(samples.dtype.newbyteorder("="), copy=False)
    samples = np.empty(shape, f"u{max(file.BitsAllocated // 8, 1)}")
    frames = generate_frames(file.PixelData, number_of_frames=shape[0])
    for plane in samples:
        if not (frame := next(frames, None)):
            raise truncated("DICOM")
        plane[:] = _decode(frame, file, plane.shape)
    if file.PhotometricInterpretation.startswith("YBR_FULL") and syntax not in uid.JPEGTransferSyntaxes[:2]:
        samples = pixels.convert_color_space(samples, "YBR_FULL", "RGB")
    if file.PixelRepresentation:
        samples = samples.view(f"i{samples.itemsize}")
    spare = 8 * samples.itemsize - file.BitsStored
    return np.asarray(samples << spare >> spare)


def _decode(frame: bytes, file: Any, shape: tuple[int, ...]) -> Array:
    """With imagecodecs, as pydicom's choice among its plug-ins would depend on what is installed."""
    syntax = file.file_meta.TransferSyntaxUID
    if syntax not in (*uid.JPEG2000TransferSyntaxes, *uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes):
        raise PixmillError(f"DICOM in {syntax.name} is not supported; save it uncompressed")
    if coded_shape(frame) != shape[:2]:
        raise damaged("DICOM", "a frame has another size than the header says")
    if not frame.rstrip(b"\0\xff").endswith(_JPEG_END) and frame.endswith(bytes(16)):
        raise zeroed("DICOM")
    if syntax in uid.JPEG2000TransferSyntaxes:
        decoded = imagecodecs.jpeg2k_decode(frame, numthreads=1)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        decoded = imagecodecs.jpegls_decode(frame)
    elif shape[2] == 1:
        decoded = imagecodecs.jpeg_decode(frame)
    else:
        is_lossy = syntax in uid.JPEGTransferSyntaxes[:2]
        is_luma = is_lossy and (file.PhotometricInterpretation != "RGB" or b"JFIF\0" in frame[:16])
        decoded = imagecodecs.jpeg_decode(
            frame, colorspace="YCbCr" if is_luma else "RGB", outcolorspace="RGB"
        )
    return np.asarray(decoded).reshape(shape)


def _shown(file: Any, samples: Array) -> tuple[Array, int | None]:
    """The pixels, and the highest level that they may have."""
    if file.PhotometricInterpretation == "PALETTE COLOR":
        return pixels.apply_color_lut(samples[..., 0], file)[..., :3], None
    white = 2 ** file.get("BitsStored", 16) - 1
    if file.PhotometricInterpretation == "MONOCHROME1":
        samples = white - samples if samples.dtype.kind == "u" else ~samples
    if samples.shape[3] > 1:
        return samples, white
    if file.get("ModalityLUTSequence"):
        bits = file.ModalityLUTSequence[0].LUTDescriptor[2]
        return pixels.apply_modality_lut(samples, file), 2**bits - 1
    groups = [_group(file, frame, "PixelValueTransformationSequence") for frame in range(len(samples))]
    slopes = [float(group.get("RescaleSlope") or file.get("DoseGridScaling") or 1) for group in groups]
    intercepts = [float(group.get("RescaleIntercept") or 0) for group in groups]
    slope, intercept = np.reshape([slopes, intercepts], (2, -1, 1, 1, 1))
    return rescaled(samples, slope, intercept, rescaled_type(samples, slope, intercept)), white


def _group(file: Any, frame: int, name: str) -> Any:
    """Where an enhanced file keeps those elements for a frame. A classic one has them at its top."""
    for groups, index in ("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0):
        if len(file.get(groups) or ()) > index and (found := file.get(groups)[index].get(name)):
            return found[0]
    return file


def _numbers(group: Any, name: str, count: int) -> Array | None:
    """None unless they are all there."""
    try:
        numbers = np.array(group.get(name), float).reshape(count)
    except (TypeError, ValueError):
        return None
    return numbers if np.isfinite(numbers).all() else None


def _axes(file: Any, frames: int) -> Axes | None:
    measures = _group(file, 0, "PixelMeasuresSequence")
    spacing = _numbers(measures, "PixelSpacing", 2)
    spacing = _numbers(file, "ImagerPixelSpacing", 2) if spacing is None else spacing
    if spacing is None or spacing.min() <= 0:
        return None
    steps = (_numbers(measures, name, 1) for name in ("SpacingBetweenSlices", "SliceThickness"))
    step = next((abs(float(each[0])) for each in steps if each is not None and each[0]), None)
    pose = _pose(file, frames, spacing, step or 1)
    if pose and pose.sform is not None:
        step = float(np.linalg.norm(pose.sform[:3, 2]))
    sizes = step, float(spacing[0]), float(spacing[1])
    return Axes("ome" if frames > 1 and step else "plain", spacing=sizes, unit="mm", world=pose)


def _pose(file: Any, frames: int, spacing: Array, step: float) -> Pose | None:
    """Where the frames are evenly spaced slices."""
    directions = _numbers(_group(file, 0, "PlaneOrientationSequence"), "ImageOrientationPatient", 6)
    groups = (_group(file, frame, "PlanePositionSequence") for frame in range(frames))
    found = [corner for group in groups if (corner := _numbers(group, "ImagePositionPatient", 3)) is not None]
    if directions is None or len(found) < frames:
        return None
    across, down = directions[:3], directions[3:]
    steps = np.diff(found, axis=0) if frames > 1 else np.cross(across, down)[None] * step
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([across * spacing[1], down * spacing[0], steps.mean(axis=0), found[0]])
    if np.ptp(steps, axis=0).max() > 0.01 or np.linalg.det(matrix) == 0:
        return None
    matrix[:2] *= -1  # DICOM's axes point left and back
    return Pose(matrix, matrix, (_SCANNER, _SCANNER))
