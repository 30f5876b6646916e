import contextlib
import gzip
import io
import tracemalloc

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
from job.folders import run_here
from made_files import gradient, mean_error
from made_tiffs import moved, ramp, rewritten
from pydicom import uid
from pydicom.encaps import encapsulate

from pixmill.engine import PixmillError
from pixmill.engine.codecs.formats import NIFTI, NIFTI_GZ, TIFF
from pixmill.engine.codecs.picture import ReadOptions
from pixmill.engine.codecs.stills import encode_picture, read_picture

# pytest undoes the filter that pixmill sets.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

AFFINE = np.array([[0, -0.8, 0, 90], [0.5, 0, 0, -120], [0, 0, -3, 40], [0, 0, 0, 1]])
SLICE = ramp(16, 24) * 10


def read(data, name="a.nii.gz", **options):
    return read_picture(data, ReadOptions(**options), name)


def nifti(array, kind=nibabel.Nifti1Image, order="<"):
    image = kind(array, AFFINE, kind.header_class(endianness=order), dtype=array.dtype)
    image.set_qform(AFFINE + np.eye(4, k=3), 1)
    image.set_sform(AFFINE, 4)
    image.header.set_xyzt_units("mm", "sec")
    image.header["descrip"] = b"a private remark"
    return image.to_bytes()


def written(picture):
    return nibabel.Nifti1Image.from_bytes(encode_picture(picture, NIFTI))


@pytest.mark.parametrize("volume", [False, True])
@pytest.mark.parametrize("shape", [(6, 5, 4), (6, 5, 4, 3), (6, 5, 4, 2, 3)])
def test_nifti_is_read_and_written_again(shape, volume):
    for dtype in "int8", "uint16", "int16", "int32", "float32":
        array = ramp(*shape, dtype=dtype)
        for data in nifti(array), gzip.compress(nifti(array, nibabel.Nifti2Image, ">")):
            picture = read(data, volume=volume)
            assert picture.pixels.dtype == dtype and picture.pixels[3, 2, 1, 0] == array[1, 2, 3].flat[0]
            image = written(picture)
            assert image.get_data_dtype() == dtype and np.array_equal(image.dataobj, array)
            assert np.allclose(image.affine, AFFINE) and image.header.get_xyzt_units()[0] == "mm"


def test_every_voxel_stays_where_it_is_in_the_scanner():
    array = ramp(12, 9, 8) + 1
    before = nibabel.Nifti1Image.from_bytes(nifti(array))
    for steps in (
        ["flip:z", "crop:6x6x3:at=1,2,4", "resize:2x2"],
        ["crop:20x5x11:outside=pad", "flip:x"],
        ["rotate:-90:expand=true", "pad:multiple=5x5x5"],
    ):
        image = written(moved(read(nifti(array), volume=True), *steps))
        result = np.asarray(image.dataobj)
        new = np.argwhere(result)
        old = np.column_stack(np.unravel_index(result[result > 0] - 1, array.shape))
        for form in "get_sform", "get_qform":
            (ours, code), (theirs, old_code) = (getattr(each, form)(coded=True) for each in (image, before))
            place = nibabel.affines.apply_affine
            assert code == old_code and np.allclose(place(ours, new), place(theirs, old), atol=1e-3)
        assert np.allclose(image.header.get_zooms(), nibabel.affines.voxel_sizes(image.affine))


def test_turned_oblong_voxels_keep_their_place_in_the_sform_alone():
    image = nibabel.Nifti1Image(array := ramp(12, 9, 8) + 1, None, dtype=np.uint16)
    image.set_qform(AFFINE, 1)
    image = written(moved(read(image.to_bytes(), volume=True), "rotate:30"))
    assert (image.header["sform_code"], image.header["qform_code"]) == (1, 0)
    result = np.asarray(image.dataobj)
    old = np.column_stack(np.unravel_index(result[result > 0] - 1, array.shape))
    back = nibabel.affines.apply_affine(np.linalg.inv(AFFINE) @ image.affine, np.argwhere(result))
    assert abs(back - old).max() <= 0.501


@pytest.mark.parametrize(("slope", "intercept", "dtype"), [(1, -1024, "i2"), (400, 5, "i4"), (0.5, 1, "f4")])
def test_nifti_is_scaled(slope, intercept, dtype):
    data = bytearray(nifti(ramp(6, 5, 4)))
    data[112:120] = np.array([slope, intercept], "<f4").tobytes()
    image = written(read(bytes(data)))
    assert image.get_data_dtype() == dtype
    assert np.array_equal(image.dataobj, ramp(6, 5, 4).astype(int) * slope + intercept)


def test_gzip_has_neither_name_nor_time():
    picture = read(nifti(ramp(6, 5, 4)))
    data = encode_picture(picture, NIFTI_GZ)
    assert data[3:8] == bytes(5) and gzip.decompress(data) == encode_picture(picture, NIFTI)
    assert b"private" not in gzip.decompress(data)


def test_a_gzip_bomb_is_not_inflated():
    data = gzip.compress(nifti(ramp(6, 5, 4))) + gzip.compress(bytes(1 << 24)) * 64
    tracemalloc.start()
    with pytest.raises(PixmillError, match="more than its header says"):
        read(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 25
    with pytest.raises(PixmillError, match="max-pixels"):
        read(data, max_pixels=29)


def dicom(samples=SLICE, photometric="MONOCHROME2", bits=12, syntax=None, encode=None, **elements):
    file, stream = pydicom.Dataset(), io.BytesIO()
    file.SOPClassUID, file.SOPInstanceUID, file.PatientName = uid.CTImageStorage, "1.2.3", "Private^Name"
    file.set_pixel_data(samples, photometric, bits)
    file.update(elements)
    if encode:
        file.PixelData = encapsulate([encode(samples)])
    if syntax == uid.RLELossless:
        file.compress(syntax)
    file.file_meta.TransferSyntaxUID = syntax or uid.ExplicitVRLittleEndian
    file.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


SYNTAXES = {
    uid.ImplicitVRLittleEndian: None,
    uid.DeflatedExplicitVRLittleEndian: None,
    uid.RLELossless: None,
    uid.JPEGLosslessSV1: lambda samples: imagecodecs.jpeg8_encode(samples, lossless=True, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda samples: imagecodecs.jpeg2k_encode(samples, codecformat="j2k"),
}


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_dicom_in_each_syntax(syntax):
    data = dicom(syntax=syntax, encode=SYNTAXES[syntax])
    picture = read(data)
    assert picture.white == 4095 and np.array_equal(picture.pixels[0, ..., 0], SLICE)
    negative = (SLICE.astype(np.int16) - 2000) & 0xFFF  # of 12 bits, with no sign in the spare ones
    if syntax not in (uid.DeflatedExplicitVRLittleEndian, uid.RLELossless):
        signed = dicom(
            negative.view(np.uint16), syntax=syntax, encode=SYNTAXES[syntax], PixelRepresentation=1
        )
        assert np.array_equal(read(signed).pixels[0, ..., 0], SLICE.astype(int) - 2000)


def test_dicom_is_in_its_modalitys_units():
    picture = read(dicom(RescaleSlope=1, RescaleIntercept=-1024, PixelSpacing=[0.5, 0.25]))
    assert picture.pixels.dtype == np.int16 and picture.white is None
    file = rewritten(picture)
    assert np.array_equal(file.asarray(), SLICE.astype(int) - 1024) and file.pages[0].resolution == (40, 20)
    assert np.array_equal(read(dicom(photometric="MONOCHROME1")).pixels[0, ..., 0], 4095 - SLICE)


def test_each_frame_has_its_own_scale_and_place():
    def item(**elements):
        dataset = pydicom.Dataset()
        dataset.update(elements)
        return [dataset]

    frames = [
        item(
            PixelValueTransformationSequence=item(RescaleSlope=number + 0.5, RescaleIntercept=0),
            PlanePositionSequence=item(ImagePositionPatient=[10, 20, 30 + 2 * number]),
        )[0]
        for number in range(2)
    ]
    shared = item(
        PixelMeasuresSequence=item(PixelSpacing=[0.5, 0.25]),
        PlaneOrientationSequence=item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
    )
    groups = {"PerFrameFunctionalGroupsSequence": frames, "SharedFunctionalGroupsSequence": shared}
    picture = read(dicom(np.stack([SLICE, SLICE]), **groups), volume=True)
    assert np.array_equal(picture.pixels[..., 0], [SLICE * 0.5, SLICE * 1.5])
    assert np.allclose(written(picture).affine[:3], [[-0.25, 0, 0, -10], [0, -0.5, 0, -20], [0, 0, 2, 30]])
    assert b"Private" not in encode_picture(picture, NIFTI)


def test_dicom_in_colour():
    assert np.array_equal(read(dicom(gradient(), "RGB", 8)).pixels[0], gradient())
    data = dicom(gradient(), "YBR_FULL", 8, uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode)
    assert mean_error(read(data).pixels[0], gradient()) < 2
    tables = {}
    for name, levels in ("Red", [0, 65535]), ("Green", [100, 200]), ("Blue", [7, 8]):
        tables[f"{name}PaletteColorLookupTableDescriptor"] = [2, 0, 16]
        tables[f"{name}PaletteColorLookupTableData"] = np.array(levels, "<u2").tobytes()
    picture = read(dicom(np.array([[0, 1]], np.uint8), "PALETTE COLOR", 8, **tables))
    assert picture.pixels[0, 0].tolist() == [[0, 100, 7], [65535, 200, 8]]


def test_a_dicom_without_pixels_is_named():
    file, stream = pydicom.dcmread(io.BytesIO(dicom(SOPClassUID=uid.RTStructureSetStorage))), io.BytesIO()
    del file.PixelData
    file.save_as(stream)
    with pytest.raises(PixmillError, match=r"without pixels \(RT Structure Set"):
        read(stream.getvalue())


def test_files_that_are_cut_or_damaged(capfd):
    rng, scan = np.random.default_rng(0), nifti(ramp(6, 5, 4))
    files = [(scan, "a.nii"), (gzip.compress(scan), "a.nii.gz")]
    files += [(dicom(syntax=syntax, encode=encode), "a.dcm") for syntax, encode in SYNTAXES.items()]
    for sound, name in files:
        for length in np.linspace(140, len(sound) - 9, 12, dtype=int):
            with pytest.raises(PixmillError, match=r"truncated|damaged"):
                read(sound[:length], name)
        for _ in range(30):
            data = np.frombuffer(sound, np.uint8).copy()
            data[rng.integers(0, len(data), 2)] = rng.integers(0, 256, 2)
            with contextlib.suppress(PixmillError):
                assert read(data.tobytes(), name, max_pixels=10_000).pixels.ndim == 4
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("volume", [False, True])
def test_a_large_scan_comes_by_slices(volume):
    voxels = np.arange(6 * 5 * 4 * 3 * 2).reshape(6, 5, 4, 3, 2)
    for dtype, slope in (">i2", 1), (">i2", 60), ("<u2", 0.5), ("<f8", 1):
        image = nibabel.Nifti1Image.from_bytes(nifti(voxels.astype(dtype), order=dtype[0]))
        image.header.set_slope_inter(slope, 0)
        for data in image.to_bytes(), gzip.compress(image.to_bytes()):
            whole, lazy = (read(data, volume=volume, lazy_bytes=limit).pixels for limit in (None, 100))
            assert not isinstance(lazy, np.ndarray) and (lazy.shape, lazy.dtype) == (whole.shape, whole.dtype)
            assert np.array_equal(lazy[:], whole) and whole.max() == slope * voxels.max()


def test_a_mapped_scan_is_done_though_it_is_small_once_narrowed(tmp_path, monkeypatch):
    voxels = np.random.default_rng(0).random((20, 20, 8))
    for module in "context", "reading", "stills":
        monkeypatch.setattr(f"pixmill.engine.process.{module}.LARGE_BYTES", voxels.nbytes * 3 // 4)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(nifti(voxels)))
    assert not run_here(tmp_path / "a.nii.gz", tmp_path / "out", ["flip:x"]).failures
    result = nibabel.load(tmp_path / "out/a.nii.gz").get_fdata()
    assert np.array_equal(result, voxels[::-1].astype(np.float32))


def test_a_voxel_size_without_a_unit_survives_a_tiff():
    scan = read(nibabel.Nifti1Image(ramp(6, 5, 4), AFFINE).to_bytes())
    header = written(read(encode_picture(scan, TIFF), "a.tif")).header
    assert np.allclose(header.get_zooms(), (0.5, 0.8, 3)) and header.get_xyzt_units()[0] == "unknown"
