"""How far the numbers of one recording can be trusted, in a client's words."""

import numpy as np

from rstv_lightning.analysis.summary import Analysis
from rstv_lightning.io.predictions import TRIANGULATION
from rstv_lightning.io.video import frame_rate

SIZES = {
    "height": "Lengths follow from the height that was given.",
    "floor": "Lengths follow from the calibrated floor, and are as right as its level is.",
    "mean body": "The person's size was not known, so lengths and speeds are those of an average body. They are off "
    "by as much as the person differs from that.",
    TRIANGULATION: "Lengths were measured by several calibrated cameras.",
}


def cautions(analysis: Analysis, is_pretrained: bool) -> list[str]:
    """The typical errors are those of docs/results.md, rounded. They hold for the ready models only."""
    prediction = analysis.prediction
    one_camera = prediction.size_source != TRIANGULATION
    lines = ["These are a model's estimates from video. They are not validated for diagnosis or any clinical use."]
    if not is_pretrained:
        lines.append("This model was trained on a lab's own recordings. Its report of that training gives its errors.")
    elif one_camera:
        lines.append(
            "Against motion capture, knee flexion from one camera is typically 6 to 12° off, and other angles up to "
            "twice that; rotations are the least sure. A difference of less than about 10° may mean nothing."
        )
    else:
        lines.append("Joints are typically 2 to 4 cm off, which is about 5° at a knee. Rotations are the least sure.")
    if one_camera:
        lines.append("Movement across the picture is measured best, and movement towards the camera looks too small.")
    if not prediction.up:
        lines.append(
            "The camera was taken to be level. If it was tilted, the lean of the trunk and pelvis is off by that."
        )
    tall = f" The body is {prediction.height / 10:.0f} cm tall." if prediction.height else ""
    lines.append(SIZES.get(prediction.size_source, "") + tall)
    sure = analysis.movement.sure[prediction.tracked].mean()
    lines.append(
        f"The person was followed in {prediction.tracked.mean():.0%} of the frames, and {1 - sure:.0%} of their joints "
        "were too unsure to use. Curves have gaps there."
    )
    return [*filter(None, lines), *_of_gait(analysis, one_camera)]


def _of_gait(analysis: Analysis, one_camera: bool) -> list[str]:
    summaries = analysis.gait.summaries()
    if not summaries:
        return []
    frame = 1000 / (frame_rate(analysis.prediction.time) or np.inf)
    lines = [
        f"Steps are timed from the ankles' movement, to about {max(20, frame / 2):.0f} ms in a walk and twice that "
        "in a run. With fewer than ten steps, a difference between left and right is mostly noise."
    ]
    if any(summary["treadmill"] for summary in summaries.values()):
        lines.append(
            "The ground moved, as on a treadmill, so distance was read from the feet. That is about 10% off in a walk, "
            "and up to a quarter too low in a run. The treadmill's own speed is the better figure."
        )
    elif one_camera and not analysis.prediction.up:
        lines.append("The lens was assumed, so distance towards or from the camera may be far off.")
    return lines
