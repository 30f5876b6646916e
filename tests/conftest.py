import gc
from unittest import mock

import pytest
from hypothesis import settings

from pixmill.engine.job.pools import inline, processes
from pixmill.kernels.cuda.probe import NoGpu, find_gpus

settings.register_profile("pixmill", derandomize=True, deadline=None, database=None)
settings.load_profile("pixmill")
gc.set_threshold(20_000)  # as the command does: imports and Numba make many objects, and little garbage


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, not skip, where there is no GPU")


def why_no_gpu():
    try:
        find_gpus()
    except NoGpu as cause:
        return str(cause)
    return None


def pytest_configure(config):
    if config.getoption("--require-gpu") and (cause := why_no_gpu()):
        raise pytest.UsageError(f"the GPU tests cannot run: {cause}")


def pytest_collection_finish():
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (cause := why_no_gpu()):
        pytest.skip(f"GPU test: {cause}")


def pytest_terminal_summary(terminalreporter):
    if cause := why_no_gpu():
        terminalreporter.write_line(f"The GPU tests were skipped: {cause}.", yellow=True)


@pytest.fixture(autouse=True)
def _workers(request):
    """A worker process takes longer to start than most tests take to run."""
    marker = request.node.get_closest_marker("workers")
    pool = inline.InlinePool if marker and marker.args == ("threads",) else processes.ProcessPool
    with mock.patch.object(processes, "ProcessPool", pool):
        yield


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def src(tmp_path):
    return tmp_path / "src"


@pytest.fixture
def dst(tmp_path):
    return tmp_path / "dst"
