"""MediaPipe's world landmarks for some videos. It runs in MediaPipe's own environment, without this project.

Standard input is a JSON object from each .npy file to write to a video's path and a stride. A file holds
(frames, 33, 3) in mm: NaN where nobody was found, or the stride passed over the frame. It prints its frames
a second, with decoding and without start-up.
"""

import json
import sys
import time

import cv2
import numpy as np
from mediapipe.python.solutions.pose import Pose


def landmarks(video: str, stride: int) -> tuple[np.ndarray, float]:
    capture = cv2.VideoCapture(video)
    frames: list[list[tuple[float, ...]]] = []
    with Pose() as pose:
        start = time.perf_counter()
        while capture.grab():
            body = None
            if len(frames) % stride == 0:
                body = pose.process(cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)).pose_world_landmarks
            frames.append([(point.x, point.y, point.z) for point in body.landmark] if body else [(np.nan,) * 3] * 33)
        return 1000 * np.array(frames, np.float32), time.perf_counter() - start


if __name__ == "__main__":
    count = 0
    seconds = 0.0
    for target, source in json.load(sys.stdin).items():
        points, spent = landmarks(*source)
        np.save(target, points)
        count = count + len(points)
        seconds = seconds + spent
    print(count / seconds)
