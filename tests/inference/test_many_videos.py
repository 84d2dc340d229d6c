"""Several videos in one call, against each video alone."""

import numpy as np
from support import STORED, encode

from rstv_lightning.io.video import read_frames

CLIP = STORED / "clip.mp4"


def test_each_video_gets_its_own_poses_in_order(model, tmp_path):
    short = encode(tmp_path / "short.mp4", [frame.image for frame in read_frames(CLIP)][:20])
    for video, found in zip([CLIP, short], model.predict_many([CLIP, short]), strict=True):
        np.testing.assert_array_equal(found.joints, model.predict(video).joints)
