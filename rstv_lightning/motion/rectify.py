"""From frames and their boxes to the rectified crops that volumes are stacked from."""

import math
from collections.abc import Iterable, Iterator

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.geometry.timeline import SNAP, tick_count
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.crops import Regions, cut_region

VIEW = 0.9  # a crop's side over the box's: the rare joint beyond it is worth less than the finer detail within
MARGIN = 1.2  # a region's side over the crop's: room for augmentation
OVERSAMPLING = 1.15  # region pixels for each crop pixel, so that the second interpolation blurs little
DETECTOR_STRIDE = 0.1  # box sides between the windows of a detector such as DPM
DETECTOR_SIZES = 5  # ... and its sizes of window in each octave


def rectified(frames: Iterable[tuple[Frame, Box]], crop_size: int, rate: float, aligned: bool) -> Iterator[Regions]:
    """The region around each box, or unless `aligned` around its `detection`, at the model's frame rate."""

    def cut(frame: Frame, box: Box) -> Regions:
        u, v, side = box if aligned else detection(box)
        return cut_region(frame, (u, v, VIEW * side), MARGIN, round(OVERSAMPLING * MARGIN * crop_size))

    return at_rate(((frame.time, cut(frame, box)) for frame, box in frames), rate)


def detection(box: Box) -> Box:
    """What a faultless sliding-window detector reports in one frame: the window of its grid nearest to the person."""
    side = 2 ** (round(DETECTOR_SIZES * math.log2(box[2])) / DETECTOR_SIZES)
    stride = DETECTOR_STRIDE * side
    return stride * round(box[0] / stride), stride * round(box[1] / stride), side


def at_rate(timed: Iterable[tuple[float, Regions]], rate: float) -> Iterator[Regions]:
    """One region for each of `timeline.ticks`, from regions with their times in seconds.

    A tick between two frames blends them, because a repeated frame would wreck the time gradient.
    """
    stream = iter(timed)
    origin, early = next(stream)
    yield early
    tick, early_time = 1, origin
    for late_time, late in stream:
        while (share := (origin + tick / rate - early_time) / (late_time - early_time)) <= 1 + SNAP:
            yield late if share >= 1 - SNAP else _blend(early, late, share)
            tick += 1
        early_time, early = late_time, late
    if tick < tick_count(early_time - origin, rate):
        yield early


def _blend(early: Regions, late: Regions, share: float) -> Regions:
    pixels = early.pixels.float().lerp(late.pixels.float(), share).round().byte()
    return Regions(pixels, early.placement.lerp(late.placement, share))
