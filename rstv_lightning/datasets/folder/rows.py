"""A pose file's number of rows, held against its video's frames."""

from jaxtyping import Float
from torch import Tensor

from rstv_lightning.datasets.folder.clip_list import ClipRow
from rstv_lightning.datasets.takes import Problems
from rstv_lightning.errors import InputError
from rstv_lightning.io.video import frame_rate

SPARE = 2  # frames that an encoder or an export may add or drop at the end
ROWS_A_FRAME = (1 / 4, 1 / 2, 1, 2, 3, 4)
SAME_RATE = 0.02  # the share within which two rates are one, as 29.97 and 30 are


def check_rows(
    row: ClipRow, rows: int, pose_times: Float[Tensor, " N"] | None, times: Float[Tensor, " M"], problems: Problems
) -> None:
    """`times` are those of all the video's frames."""
    frames = len(times)
    rate = frame_rate(times.numpy())
    counts = f"{row.where}: {row.poses} has {rows} rows for the {frames} frames of {row.video}"
    if rate is None:
        return
    if pose_times is None:
        if abs(rows - frames) > SPARE:
            raise InputError(
                f"{counts}, and no rate, so row i cannot be taken for frame i. Save it with fps: "
                f"{rate * rows / frames:.4g} if both last as long, or {rate:g} if it has a row for each frame"
            )
        return
    stated = frame_rate(pose_times.numpy())
    # A count that fits so exactly suggests that both last as long. It may be chance, which only the picture can tell.
    for share in ROWS_A_FRAME:
        if stated and abs(rows - share * frames) < max(1, share) and abs(stated / (share * rate) - 1) > SAME_RATE:
            problems.warnings.append(
                f"{counts}, but at {stated:g} a second against {rate:g}; if both last as long, one rate is wrong"
            )
