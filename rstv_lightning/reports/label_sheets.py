"""A dataset's labels drawn over sample frames, for a person to look at."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import torch
from PIL import Image as Pillow
from PIL import ImageDraw

from rstv_lightning.datasets.clip import Clip
from rstv_lightning.features.windows import overlapping
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.files import written_whole
from rstv_lightning.reports.drawing import draw_skeleton, resized
from rstv_lightning.runtime.parallel import parallel_map

FRAMES = 4  # in each row
CLIPS = 6  # on each sheet
CELL = 384  # pixels
CAPTION = 22  # pixels


def write_label_sheets(folder: Path, clips: Sequence[Clip], skeleton: Skeleton) -> list[Path]:
    """A row for each clip. Left is blue and right is orange."""

    def sheet(numbered: tuple[int, list[Clip]]) -> Path:
        number, own = numbered
        picture = Pillow.new("RGB", (FRAMES * CELL, len(own) * (CELL + CAPTION)))
        for row, clip in enumerate(own):
            picture.paste(_strip(clip, skeleton), (0, row * (CELL + CAPTION)))
        with written_whole(path := folder / f"labels-{number:03d}.jpg") as partial:
            picture.save(partial, quality=85)
        return path

    return parallel_map(sheet, list(enumerate(overlapping(clips, CLIPS, 0), 1)), None)


def _strip(clip: Clip, skeleton: Skeleton) -> Pillow.Image:
    labelled = clip.joints.isfinite().any((1, 2)).nonzero()[:, 0]
    pool = labelled if len(labelled) else torch.arange(len(clip))
    rows = sorted(set(pool[torch.linspace(0, len(pool) - 1, FRAMES).long()].tolist()))
    strip = Pillow.new("RGB", (FRAMES * CELL, CELL + CAPTION))
    zoom = CELL / max(clip.camera.size)
    chosen = ((row, frame) for row, frame in enumerate(islice(clip.frames(), rows[-1] + 1)) if row in rows)
    for place, (row, frame) in enumerate(chosen):
        cell = resized(frame, (max(1, round(zoom * frame.size[0])), max(1, round(zoom * frame.size[1]))))
        joints = clip.joints[row].where(clip.joints[row, :, 2:] > 0, torch.nan)
        draw_skeleton(ImageDraw.Draw(cell), ((clip.camera.project(joints) + 0.5) * zoom - 0.5).tolist(), skeleton, 2)
        strip.paste(cell, (place * CELL, CAPTION))
    caption = f"{clip.split}: {clip.video.parent.name}/{clip.video.name}, frames {[clip.start + row for row in rows]}"
    ImageDraw.Draw(strip).text((4, 3), f"{caption}. Left is blue, right is orange.", font_size=14)
    return strip
