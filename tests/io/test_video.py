from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from support import STORED, encode

from rstv_lightning.errors import InputError
from rstv_lightning.io.frames import Rectangle
from rstv_lightning.io.video import frame_rate, read_frames, write_video
from rstv_lightning.io.video_length import rough_frame_count


def remux(target, title=None, **options):
    with av.open(STORED / "clip.mp4") as source, av.open(target, "w", options=options) as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        if title:
            out.metadata["title"] = stream.metadata["handler_name"] = title
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                out.mux(packet)
    return target


def test_pictures_and_uneven_times_survive_a_round_trip(tmp_path):
    times = [0, 0.02, 0.05, 0.2]
    path = tmp_path / "é (1).mp4"
    write_video(path, ((t, np.full((33, 47, 3), (200, 50 * i, 20), np.uint8)) for i, t in enumerate(times)), 50)
    frames = list(read_frames(path))
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert frames[0].size == (48, 34)
    np.testing.assert_allclose(frames[3].image[10, 10], (200, 150, 20), atol=4)


@pytest.mark.parametrize("name", ["a.mkv", "a.mov", "a.ts"])
def test_other_containers_give_the_same_frames(tmp_path, name):
    for frame, plain in zip(read_frames(remux(tmp_path / name)), read_frames(STORED / "clip.mp4"), strict=True):
        assert frame.time == pytest.approx(plain.time, abs=1e-3)
        assert np.array_equal(frame.image, plain.image)


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    tagged = remux(tmp_path / "tagged.mov", title="K#rper").read_bytes()
    assert tagged.count(b"K#rper") == 2
    (tmp_path / "latin.mov").write_bytes(tagged.replace(b"K#rper", "Körper".encode("latin-1")))
    frames = len(list(read_frames(STORED / "clip.mp4")))
    assert len(list(read_frames(tmp_path / "latin.mov"))) == rough_frame_count(tmp_path / "latin.mov") == frames


@pytest.mark.parametrize("name", ["pipe:0.mp4", "take:1.mp4", "100%done.mp4", "100%done.png"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    image = np.full((16, 16, 3), 90, np.uint8)
    if name.endswith(".png"):
        Image.fromarray(image).save(name)
    else:
        write_video(Path(name), [(0.0, image)], 25)
    (frame,) = read_frames(Path(name))
    assert np.abs(frame.image.astype(int) - 90).max() <= 2


def test_a_rotation_tag_is_obeyed(tmp_path):
    data = (STORED / "clip.mp4").read_bytes()
    matrix = data.index(b"tkhd") + 44
    clockwise = np.array([0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30], ">i4").tobytes()
    (tmp_path / "a.mp4").write_bytes(data[:matrix] + clockwise + data[matrix + 36 :])
    turned = next(read_frames(tmp_path / "a.mp4"))
    plain = next(read_frames(STORED / "clip.mp4"))
    assert turned.size == plain.size[::-1]
    assert np.array_equal(turned.image, np.rot90(plain.image, -1))


@pytest.mark.parametrize("damage", ["empty", "text", "cut", "zeroed"])
def test_damage_is_named(tmp_path, damage):
    path = remux(tmp_path / "a.mp4", movflags="faststart")
    data = path.read_bytes()
    half = 3 * path.stat().st_size // 4
    zeroed = data[:half] + bytes(1500) + data[half + 1500 :]
    path.write_bytes({"empty": b"", "text": b"no video here", "cut": data[:half], "zeroed": zeroed}[damage])
    with pytest.raises(InputError, match=r"a\.mp4 cannot be decoded"):
        list(read_frames(path))


def test_frame_rate_ignores_rounding_and_dropped_frames():
    times = np.delete((np.arange(600) / 60).round(3), [100, 101])
    assert frame_rate(times) == pytest.approx(60, abs=0.02)


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
@pytest.mark.parametrize(("pixels", "size"), [("yuv420p", (90, 134)), ("yuvj420p", (96, 128)), ("yuv444p", (91, 133))])
def test_a_part_of_a_frame_is_that_part_of_the_whole_picture(tmp_path, turn, pixels, size):
    rng = np.random.default_rng(turn)
    path = encode(
        tmp_path / "a.mp4", list(rng.integers(256, size=(8, *size, 3), dtype=np.uint8)), pixels=pixels, turn=turn
    )
    for frame, same in zip(read_frames(path), read_frames(path), strict=True):
        for spare in (0.3, 0, 0):
            (left, right), (top, bottom) = (
                sorted(rng.choice(side + 1, 2, replace=False).tolist()) for side in frame.size
            )
            part = frame.part(Rectangle(left, top, right, bottom), spare)
            np.testing.assert_array_equal(part, same.image[top:bottom, left:right])


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_start_and_end_give_the_frames_that_decoding_everything_would(tmp_path, name, codec):
    path = encode(tmp_path / name, [np.full((32, 32, 3), number % 250, np.uint8) for number in range(600)], codec)
    everything = [(frame.time, frame.image.mean()) for frame in read_frames(path)]
    for start, end, rows in ((0.1, 0.3, slice(5, 15)), (7.5, 8, slice(375, 400)), (11.9, None, slice(595, None))):
        assert [(frame.time, frame.image.mean()) for frame in read_frames(path, start=start, end=end)] == everything[
            rows
        ]
    with pytest.raises(InputError, match="has no frame between start and end"):
        list(read_frames(path, start=20))
    with pytest.raises(InputError, match="start < end"):
        list(read_frames(path, start=2, end=1))


@pytest.mark.parametrize("turn", [0, 90])
def test_a_part_that_is_shrunk_as_it_is_converted_lies_where_it_should(tmp_path, turn):
    ramp = np.stack([*np.meshgrid(np.arange(240), np.arange(200)), np.zeros((200, 240))], -1).astype(np.uint8)
    [frame] = read_frames(encode(tmp_path / "a.mp4", [np.rot90(ramp, -turn // 90)], turn=turn))
    found = frame.shrunk_part(Rectangle(20, 40, 220, 140), (20, 10))
    np.testing.assert_allclose(found[..., :2], ramp[40:140, 20:220, :2].reshape(10, 10, 20, 10, 2).mean((1, 3)), atol=7)
