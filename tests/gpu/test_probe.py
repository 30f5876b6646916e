import ctypes
import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from pixmill.cli.app import app
from pixmill.engine import Pipeline, PixmillError, run
from pixmill.kernels.cuda import probe


class Driver:
    """Stands in for libcuda, with one card."""

    def __init__(self, version):
        self.answers = {"cuDriverGetVersion": version, "cuDeviceGetCount": 1, "cuDeviceGetAttribute": 8}

    def __getattr__(self, name):
        def call(result, *_):
            if name in self.answers:
                result._obj.value = self.answers[name]
            return 0

        return call


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def set_up(driver, package):
        (info := tmp_path / f"site/{package}-14.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 14.0\n")
        monkeypatch.syspath_prepend(tmp_path / "site")
        load = ctypes.CDLL
        monkeypatch.setattr(
            ctypes,
            "CDLL",
            lambda name, *a, **k: Driver(driver) if name == "libcuda.so.1" else load(name, *a, **k),
        )
        monkeypatch.setattr(probe, "find_spec", bool)

    probe.find_gpus.cache_clear()
    yield set_up
    probe.find_gpus.cache_clear()


def test_a_driver_too_old_for_the_extra_is_named_with_the_extra_that_fits(machine, tmp_path):
    machine(12040, "cupy_cuda13x")
    advice = r"driver is for CUDA 12\.4.*pixmill\[gpu-cuda12\]"
    with pytest.raises(PixmillError, match=advice):
        Pipeline(["flip"], "gpu")
    (tmp_path / "a.png").touch()
    with pytest.raises(PixmillError, match=advice):
        run(tmp_path / "a.png", tmp_path / "out", device="gpu")
    with pytest.warns(UserWarning, match=advice):
        assert Pipeline(["flip"], "auto")([np.zeros((2, 2, 3), np.uint8)])[0].shape == (2, 2, 3)
    command = ["run", str(tmp_path / "a.png"), str(tmp_path / "out")]
    assert re.search(advice, CliRunner().invoke(app, command).stderr)
    assert (
        "gpu-cuda12" in json.loads(CliRunner().invoke(app, ["doctor", "--json"]).stdout)["devices"][1]["mend"]
    )


@pytest.mark.parametrize("package", ["cupy_cuda12x", "cupy_cuda13x"])
def test_a_new_driver_takes_either_extra(machine, package):
    machine(13000, package)
    assert len(probe.find_gpus()) == 1
