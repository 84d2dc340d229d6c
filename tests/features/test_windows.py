import pytest

from rstv_lightning.features.windows import overlapping, reach, rows_around, with_edges


def test_the_papers_window_is_eleven_back_and_twelve_ahead():
    assert rows_around(20, 21, *reach(24), 100).tolist() == list(range(9, 33))


@pytest.mark.parametrize("count", [1, 2, 9])
def test_streams_and_rows_repeat_the_same_edges(count):
    expected = [0, 0, *range(count), *[count - 1] * 3]
    assert list(with_edges(range(count), 2, 3)) == rows_around(0, count, 2, 3, count).tolist() == expected


def test_chunks_overlap():
    assert list(overlapping(range(7), 3, 2)) == [[0, 1, 2, 3, 4], [3, 4, 5, 6]]
    assert list(overlapping(range(4), 3, 0)) == [[0, 1, 2], [3]]
