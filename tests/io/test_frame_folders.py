from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rstv_lightning.errors import InputError
from rstv_lightning.io.frame_names import frame_numbers
from rstv_lightning.io.video import read_frames

NAMINGS = {
    "plain": lambda n: f"{n + 7}",
    "padded": lambda n: f"S1 walk 2_{n:05}",
    "after a camera's number": lambda n: f"walk.cam1.{n + 1}",
    "padded after a camera's number": lambda n: f"walk.cam1.{n:04}",
    "every fifth": lambda n: f"frame{5 * n}",
    "seconds": lambda n: f"{100 + n / 50:g}",
    "seconds with a comma": lambda n: f"t={99.5 + n / 50:g}".replace(".", ","),
    "rounded seconds": lambda n: f"{n / 30:.3f}s",
    "seconds since 1970": lambda n: f"{1305031102.175 + n / 30 + n % 3 / 900:.6f}",
    "nanoseconds": lambda n: f"{1403636579763555584 + n * 50000000 + n % 4 * 128}",
    "forty digits": lambda n: f"{10**40 + n}",
    "milliseconds": lambda n: f"{round(n * 1000 / 30)}",
    "with a checksum": lambda n: f"frame_{n}_jpg.rf.{n * 2654435761 % 2**32:x}",
}


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize("missing", [[], [3], [*range(5, 11), 20, 22]])
def test_names_give_the_order_and_the_missing_frames(naming, missing):
    expected = {NAMINGS[naming](number): number for number in range(60) if number not in missing}
    shuffled = np.random.default_rng(0).permutation(list(expected)).tolist()
    assert list(frame_numbers(shuffled, Path()).items()) == list(expected.items())


@pytest.mark.parametrize(
    "names",
    [
        ["only 7"],
        ["a", "B", "c"],
        ["100.02", "100.1", "100.18"],
        ["12-59-59.96", "13-00-00", "13-00-00.04", "13-00-00.1"],
        ["IMG_125959920", "IMG_125959960", "IMG_130000000", "IMG_130000040"],
        ["part1_9", "part1_10", "part2_1", "part2_2"],
    ],
)
def test_names_with_no_frame_missing(names):
    assert list(frame_numbers(names[::-1], Path()).items()) == [(name, n) for n, name in enumerate(names)]


@pytest.mark.parametrize(
    ("names", "message"),
    [(["1_left", "1_right", "2_left", "2_right"], "the same number"), (["1", "2", "cover"], "'cover' among numbered")],
)
def test_pictures_that_are_not_one_series_are_refused(names, message):
    with pytest.raises(InputError, match=message):
        frame_numbers(names, Path())


def test_a_frame_in_two_formats_counts_once_and_a_missing_one_leaves_a_gap(tmp_path):
    pictures = np.random.default_rng(0).integers(256, size=(6, 48, 64, 3), dtype=np.uint8)
    for number in (0, 1, 2, 5):
        for suffix in ("JPG", "png"):
            Image.fromarray(pictures[number]).save(tmp_path / f"{number + 1}.{suffix}")
    frames = list(read_frames(tmp_path, 30, fps=10))
    assert [frame.time for frame in frames] == [0, 0.1, 0.2, 0.5]
    np.testing.assert_array_equal([frame.image for frame in frames], pictures[[0, 1, 2, 5]])
    assert [frame.time for frame in read_frames(tmp_path, 10, start=0.1, end=0.5)] == [0.1, 0.2]
    Image.new("L", (64, 48)).save(tmp_path / "1.png")
    with pytest.raises(InputError, match="different pictures"):
        list(read_frames(tmp_path, 10))
