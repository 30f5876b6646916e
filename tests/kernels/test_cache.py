import errno
from unittest import mock

import pytest

from pixmill.kernels.cache import cached


@pytest.fixture
def compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("PIXMILL_CACHE_DIR", str(tmp_path))
    return mock.Mock(return_value=b"code")


def test_code_is_kept_on_a_file_system_without_locks(compiler):
    with mock.patch("fcntl.flock", side_effect=OSError(errno.ENOSYS, "no locks")):
        assert [cached("cuda", "blur", "key", compiler) for _ in range(3)] == [b"code"] * 3
    assert compiler.call_count == 1


def test_a_torn_file_is_compiled_again_and_mended(compiler, tmp_path):
    cached("cuda", "blur", "key", compiler)
    [file] = tmp_path.glob("cuda/*")
    file.write_bytes(file.read_bytes()[:-5])
    assert [cached("cuda", "blur", "key", compiler) for _ in range(3)] == [b"code"] * 3
    assert compiler.call_count == 2
