"""From frames and their boxes to the rectified crops that volumes are stacked from."""

import math
from collections.abc import Iterable, Iterator

import torch

from rstv_lightning.geometry.boxes import Box
from rstv_lightning.geometry.timeline import SNAP, interpolate, tick_count
from rstv_lightning.io.frames import Frame
from rstv_lightning.motion.crops import Regions, cut_region
from rstv_lightning.spec import CROP_VIEW

MARGIN = 1.2  # a region's side over the crop's: room for augmentation
OVERSAMPLING = 1.15  # region pixels for each crop pixel, so that the second interpolation blurs little
DETECTOR_STRIDE = 0.1  # box sides between the windows of a detector such as DPM
DETECTOR_SIZES = 5  # ... and its sizes of window in each octave


def rectified(frames: Iterable[tuple[Frame, Box]], crop_size: int, rate: float, aligned: bool) -> Iterator[Regions]:
    """What a `Rectifier` makes of a whole tracklet."""
    rectifier = Rectifier(crop_size, rate, aligned)
    for frame, box in frames:
        yield from rectifier.add(frame, box)
    yield from rectifier.finish()


class Rectifier:
    """The region around each box of a tracklet, or unless `aligned` around its `detection`, `rate` times a second."""

    def __init__(self, crop_size: int, rate: float, aligned: bool) -> None:
        self.size = round(OVERSAMPLING * MARGIN * crop_size)
        self.aligned = aligned
        self.resampler = Resampler(rate)

    def add(self, frame: Frame, box: Box) -> list[Regions]:
        u, v, side = box if self.aligned else detection(box)
        return self.resampler.add(frame.time, cut_region(frame, (u, v, CROP_VIEW * side), MARGIN, self.size))

    def finish(self) -> list[Regions]:
        return self.resampler.finish()


def detection(box: Box) -> Box:
    """What a faultless sliding-window detector reports in one frame: the window of its grid nearest to the person."""
    side = 2 ** (round(DETECTOR_SIZES * math.log2(box[2])) / DETECTOR_SIZES)
    stride = DETECTOR_STRIDE * side
    return stride * round(box[0] / stride), stride * round(box[1] / stride), side


class Resampler:
    """One region for each of `timeline.ticks`, from regions that arrive with their times in seconds.

    A tick between two frames blends them, because a repeated frame would wreck the time gradient.
    """

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self.start = 0.0
        self.ticks = 0  # answered so far
        self.previous: tuple[float, Regions] | None = None

    def add(self, time: float, region: Regions) -> list[Regions]:
        if self.previous is None:
            self.start = time
        previous_time, previous = self.previous or (time, region)
        leeway = SNAP * (time - previous_time)
        regions = []
        while (tick := self.start + self.ticks / self.rate) <= time + leeway:
            regions.append(region if tick >= time - leeway else _blend([previous, region], [previous_time, time], tick))
            self.ticks += 1
        self.previous = time, region
        return regions

    def finish(self) -> list[Regions]:
        """The last frame again, if it lies past the last tick."""
        if self.previous is None:
            return []
        time, region = self.previous
        return [region] if self.ticks < tick_count(time - self.start, self.rate) else []


def _blend(pair: list[Regions], times: list[float], at: float) -> Regions:
    clocks = torch.tensor(times, dtype=torch.float64), torch.tensor([at], dtype=torch.float64)
    pixels, placement = (interpolate(field.float(), *clocks, snap=0)[0] for field in Regions.stack(pair))
    return Regions(pixels.round().byte(), placement)
