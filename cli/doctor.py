"""`pixmill doctor`."""

import json
import platform
from typing import Annotated, Any, NamedTuple

import typer

_LIBRARIES = {
    "numpy": "arrays",
    "numba": "the CPU's kernels",
    "pillow": "stills",
    "simplejpeg": "JPEG on the CPU",
    "imagecodecs": "writing JPEG, and compression",
    "tifffile": "TIFF",
    "pillow-heif": "HEIC",
    "av": "video",
}
_CUPY = ("cupy-cuda13x", "cupy-cuda12x", "cupy")
"""Never advised here: where there is a GPU, its own row names the extra that suits the driver."""
_EXTRAS = {
    "NIfTI": ("medical", "nibabel"),
    "DICOM": ("medical", "pydicom"),
    "Parquet": ("parquet", "pyarrow"),
    "clusters": ("ray", "ray"),
    "S3 stores": ("s3", "s3fs"),
}
"""For each use, the extra that adds it and its package."""
_CODEC_PACKAGES = {"JPEG": "simplejpeg", "PNG": "zlib-ng", "HEIC": "pillow-heif"}
_PILLOW_CODECS = {"webp": "WebP", "avif": "AVIF"}
_VIDEO_ENCODERS = {"libx264": "H.264", "libvpx-vp9": "VP9"}


class Finding(NamedTuple):
    name: str
    found: str | None
    mend: str


def doctor(as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False) -> None:
    """Show the devices, codecs and versions found, and how to add what is missing."""
    sections = {"devices": _devices(), "codecs": _codecs(), "versions": _versions()}
    if as_json:
        print(json.dumps({title: list(map(_as_object, rows)) for title, rows in sections.items()}))
        return
    width = max(len(row.name) for rows in sections.values() for row in rows)
    for title, rows in sections.items():
        print(title.capitalize())
        for row in rows:
            print(f"  {row.name:{width}}  {row.found or f'missing: {row.mend}'}")


def version_of(distribution: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _as_object(finding: Finding) -> dict[str, Any]:
    return {**finding._asdict(), "mend": None if finding.found else finding.mend}


def _devices() -> list[Finding]:
    from ..engine.machine import usable_cores
    from ..kernels.cuda.probe import NoGpu, find_gpus

    cpu = Finding("cpu", f"{usable_cores()} usable cores", "")
    try:
        return [cpu, *(Finding(f"gpu:{g.index}", f"{g.name}, sm_{g.architecture}", "") for g in find_gpus())]
    except NoGpu as cause:
        return [cpu, Finding("gpu", None, str(cause))]


def _codecs() -> list[Finding]:
    from PIL import features

    found = [
        Finding(name, "Pillow" if features.check(key) else None, "pip install --force-reinstall pillow")
        for key, name in _PILLOW_CODECS.items()
    ]
    for name, package in _CODEC_PACKAGES.items():
        found.append(Finding(name, version_of(package) and package, f"pip install {package}"))
    try:
        from av import codecs_available
    except ImportError:
        codecs_available = set()
    for key, name in _VIDEO_ENCODERS.items():
        found.append(
            Finding(name, key if key in codecs_available else None, "pip install --force-reinstall av")
        )
    return found


def _versions() -> list[Finding]:
    found = [
        Finding("pixmill", version_of("pixmill") or "not installed", ""),
        Finding("python", platform.python_version(), ""),
        *(
            Finding(f"{name} ({use})", version_of(name), f"pip install {name}")
            for name, use in _LIBRARIES.items()
        ),
    ]
    found += (Finding("the GPU's kernels", cupy, "") for cupy in map(_installed, _CUPY) if cupy)
    for use, (extra, name) in _EXTRAS.items():
        found.append(Finding(use, _installed(name), f"pip install 'pixmill[{extra}]'"))
    return found


def _installed(distribution: str) -> str | None:
    version = version_of(distribution)
    return version and f"{distribution} {version}"
