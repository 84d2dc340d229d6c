"""A video kept as a folder of numbered pictures."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps

from rstv_lightning.errors import InputError
from rstv_lightning.io.frame_names import frame_numbers
from rstv_lightning.io.frames import Frame, require_usable_size

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
LOSSY = {".jpg", ".jpeg", ".webp"}
SAME_PICTURE = 8  # of 255: the mean difference that saving it in another format stays under


def pictures_in(folder: Path) -> dict[int, Path]:
    """In order, by their frame's number from 0. Hidden and other files are left out."""
    copies: dict[str, list[Path]] = {}
    for path in sorted(filter(_is_frame, folder.iterdir()), key=lambda path: (path.suffix.lower() in LOSSY, path)):
        copies.setdefault(path.stem, []).append(path)
    if not copies:
        raise InputError(f"the folder {folder} holds no pictures ({', '.join(sorted(SUFFIXES))}); name a video file")
    if twice := [paths for paths in copies.values() if len(paths) > 1]:
        _require_one_picture(twice[0])
    return {number: copies[name][0] for name, number in frame_numbers(list(copies), folder).items()}


def _require_one_picture(paths: list[Path]) -> None:
    """Files of one name may be a frame in two formats, or a frame and its depth map or mask."""
    frames = [frame for path in paths for frame in read_pictures({0: path}, 0, 1) if isinstance(frame, Frame)]
    glimpses = [np.asarray(Pillow.fromarray(frame.image).resize((16, 16)), float) for frame in frames]
    if any(np.abs(glimpse - glimpses[0]).mean() > SAME_PICTURE for glimpse in glimpses):
        raise InputError(f"{' and '.join(map(str, paths))} are different pictures; move one kind to another folder")


def holds_pictures(folder: Path) -> bool:
    return any(map(_is_frame, folder.iterdir()))


def _is_frame(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def is_picture(path: Path) -> bool:
    """FFmpeg reads pictures too, but not the tag by which a phone turns them. It is left the animated PNGs."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    with suppress(OSError, SyntaxError, Pillow.DecompressionBombError), Pillow.open(path) as picture:
        return not (picture.format == "PNG" and getattr(picture, "is_animated", False))
    return True


def read_pictures(paths: Mapping[float, Path], start: float, end: float) -> Iterator[Frame | str | float]:
    """Each frame in turn or, in its place, what is wrong with it, or its time if that is outside the span."""
    size = None
    for time, path in paths.items():
        if not start <= time < end:
            yield time
            if time >= end:
                return
            continue
        try:
            with Pillow.open(path) as stored:
                require_usable_size(*stored.size, str(path))
                picture = ImageOps.exif_transpose(stored)
                if picture.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
                    picture = Pillow.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
                image = np.asarray(picture.convert("RGB"))
        except (OSError, SyntaxError, Pillow.DecompressionBombError):
            yield f"{path.name} is not a readable picture"
            continue
        size = size or picture.size
        if picture.size != size:
            raise InputError(f"{path} is {picture.size} pixels, but the frames before it are {size}; remove it")
        yield Frame.of(image, time)
