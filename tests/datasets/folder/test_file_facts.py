import numpy as np
import pytest

from rstv_lightning.datasets.sources import survey


def test_a_rate_for_a_file_and_a_pose_files_own_times_and_origin(folder):
    arrays = dict(np.load(folder / "S1/walk.npz"))
    rate = arrays.pop("fps")
    np.savez(folder / "fast.npz", **arrays, time=np.arange(len(arrays["joints"])) / (4 * rate), model_labelled=True)
    clips = []
    for poses, fps in (("S1/walk.npz", ""), ("fast.npz", 4 * rate)):
        row = f"S1/walk.cam1.mp4,{poses},calibration.toml,cam1,train,{fps}"
        (folder / "clips.csv").write_text(f"video,poses,calibration,camera,split,fps\n{row}\n")
        clips += survey("folder", folder, {}, None)[0].clips
    plain, fast = clips
    assert [frame.time for frame in fast.frames()] == pytest.approx(plain.times.numpy() / 4)
    np.testing.assert_allclose(fast.joints, plain.joints, atol=0.01)
    assert (plain.model_labelled, fast.model_labelled) == (False, True)
