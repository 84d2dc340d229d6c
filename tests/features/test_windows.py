import random

import pytest

from rstv_lightning.features.windows import SlidingChunks, overlapping, rows_around, window_extent


def test_the_papers_window_is_eleven_back_and_twelve_ahead():
    assert rows_around(20, 21, *window_extent(24), 100).tolist() == list(range(9, 33))


@pytest.mark.parametrize("count", [1, 2, 9])
def test_streams_and_rows_repeat_the_same_edges(count):
    expected = [0, 0, *range(count), *[count - 1] * 3]
    chunks = SlidingChunks(100, before=2, after=3)
    assert chunks.add(range(count)) + chunks.finish() == [expected]
    assert rows_around(0, count, 2, 3, count).tolist() == expected


@pytest.mark.parametrize("seed", range(40))
def test_chunks_hold_every_window_once_however_the_items_arrive(seed):
    rng = random.Random(seed)
    count = rng.randint(6, 20)
    size = rng.randint(1, 7)
    overlap = rng.randint(0, 3)
    before, after = (rng.randint(-2, 3) for _ in range(2))
    padded = [min(max(item, 0), count - 1) for item in range(-before, count + after)]
    chunks = SlidingChunks(size, overlap, before, after)
    cut = rng.randint(0, count)
    made = chunks.add(range(cut)) + chunks.add(range(cut, count)) + chunks.finish()
    assert all(len(chunk) == size + overlap for chunk in made[:-1])
    found = [chunk[first : first + overlap + 1] for chunk in made for first in range(len(chunk) - overlap)]
    assert found == [padded[first : first + overlap + 1] for first in range(len(padded) - overlap)]


def test_chunks_overlap():
    assert list(overlapping(range(7), 3, 2)) == [[0, 1, 2, 3, 4], [3, 4, 5, 6]]
    assert list(overlapping(range(4), 3, 0)) == [[0, 1, 2], [3]]
