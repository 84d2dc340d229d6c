"""`rstv calibrate`."""

from argparse import Namespace

from rstv_lightning.datasets.clicks import calibrate, read_clicks
from rstv_lightning.datasets.scans import scan_video
from rstv_lightning.errors import InputError
from rstv_lightning.io.calibration import write_cameras
from rstv_lightning.io.poses import read_poses
from rstv_lightning.io.units import millimetres_per

POOR = 0.01  # a median residual above this share of the picture's longer side is no fit


def main(arguments: Namespace) -> None:
    if arguments.out.exists():
        raise InputError(f"{arguments.out} already exists; choose another --out, or remove it")
    millimetres_per(arguments.units, "--units")
    recording = read_poses(arguments.poses, arguments.pose_units)
    video = scan_video(arguments.video, arguments.fps, None)
    clicks = read_clicks(arguments.points, recording, video)
    camera, offset, residuals, rival = calibrate(clicks, recording, video)
    median = float(residuals.nanmedian())
    used = int(residuals.isfinite().sum())
    if median > POOR * max(video.size):
        raise InputError(
            f"no camera fits {arguments.points}: the median residual is {median:.1f} pixels. Check that the poses are "
            "of this video, that left and right are the person's own, and that u runs right and v down"
        )
    name = arguments.camera or arguments.video.stem
    spread = f"median {median:.2f} pixels, RMS {residuals.square().nanmean().sqrt():.2f}, over {used} points"
    found = f"Offset: {offset:.4f} s\nResidual: {spread}"
    write_cameras(arguments.out, {name: camera}, arguments.units, found)
    print(f"{found}\nFocal length: {camera.matrix[0, 0]:.0f} pixels\nWrote {arguments.out}")
    print(f"In clips.csv, give camera {name} and offset {offset:.4f}.")
    print(f"In dataset.yaml, give calibration_units: {arguments.units}, no pose_axes, and the pose file's up axis.")
    for line, residual in zip(clicks.lines, residuals.tolist(), strict=True):
        if not residual <= max(5 * median, 5):
            fault = f"is {residual:.0f} pixels off" if residual > 0 else "has no 3D position at that time"
            print(f"warning: {arguments.points}, line {line}, {fault}")
    if rival:
        print(
            f"warning: an offset of {rival[0]:.3f} s fits nearly as well; add points where the movement does not repeat"
        )
