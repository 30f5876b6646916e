import numpy as np
import pytest

from pixmill.engine.codecs.video import frame_arrays


@pytest.mark.parametrize("block_bytes", [1, 3000, 10**6])
@pytest.mark.parametrize("axis", range(4))
def test_frames_are_stacked_along_any_axis(tmp_path, monkeypatch, axis, block_bytes):
    monkeypatch.setattr(frame_arrays, "_BLOCK_BYTES", block_bytes)
    frames = np.random.default_rng(0).random((101, 3, 5, 7)).astype(np.float16)
    frame_arrays.write_frames(tmp_path / "a.npy", iter(frames), (3, 5, 7), frames.dtype, axis)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), np.stack(frames, axis), strict=True)
    assert [path.name for path in tmp_path.iterdir()] == ["a.npy"]
