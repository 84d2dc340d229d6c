"""What a video file says about its pictures and their times, and what damage does to them."""

from fractions import Fraction
from io import BytesIO

import av
import numpy as np
import pytest
from PIL import Image
from support import STORED, encode

from rstv_lightning.errors import InputError
from rstv_lightning.io.frames import Rectangle
from rstv_lightning.io.video import read_frames

B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:scenecut=0:keyint=12"}
HEVC = {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:keyint=12"}


@pytest.fixture(scope="module")
def pictures():
    return [frame.image for frame in read_frames(STORED / "clip.mp4")]


def written(path, frames, codec="libx264", options=B_FRAMES, rate=60, prepare=lambda stream: None, numbers=None):
    frames = [av.VideoFrame.from_ndarray(x.copy(), "rgb24") if isinstance(x, np.ndarray) else x for x in frames]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, dict(options))
        stream.codec_context.width, stream.codec_context.height = frames[0].width, frames[0].height
        stream.codec_context.pix_fmt = {"mjpeg": "yuvj420p"}.get(codec, "yuv420p")
        prepare(stream)
        for number, frame in zip(numbers or range(len(frames)), frames, strict=True):
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def difference(one, other):
    return np.abs(one.astype(int) - other).mean()


def with_pixel_shape(shape):
    return lambda stream: setattr(stream.codec_context, "sample_aspect_ratio", shape)


@pytest.mark.parametrize(("name", "width", "turn"), [("a.mp4", 240, 0), ("a.mkv", 360, 0), ("a.mov", 240, 90)])
def test_pixels_are_made_square(tmp_path, pictures, name, width, turn):
    def prepare(stream):
        with_pixel_shape(Fraction(320, width))(stream)
        stream.set_display_rotation(turn)

    squeezed = np.asarray(Image.fromarray(pictures[0]).resize((width, 256)))
    [frame] = read_frames(written(tmp_path / name, [squeezed], options={"crf": "5"}, prepare=prepare))
    assert difference(frame.image, np.rot90(pictures[0], turn // 90)) < 3


def test_a_pixel_shape_that_only_makes_up_for_rounding_changes_nothing(tmp_path):
    black = np.zeros((480, 854, 3), np.uint8)
    [frame] = read_frames(written(tmp_path / "a.mp4", [black], prepare=with_pixel_shape(Fraction(1280, 1281))))
    assert frame.size == (854, 480)


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
@pytest.mark.parametrize("flip", ["hflip", "vflip"])
def test_a_mirror_tag_is_obeyed(tmp_path, pictures, turn, flip):
    [stored] = read_frames(written(tmp_path / "plain.mp4", pictures[:1]))
    expected = np.flip(np.rot90(stored.image, turn // 90), 1 if flip == "hflip" else 0)
    path = written(tmp_path / "a.mp4", pictures[:1], prepare=lambda s: s.set_display_rotation(turn, **{flip: True}))
    [frame] = read_frames(path)
    np.testing.assert_array_equal(frame.part(Rectangle(10, 31, 97, 200)), expected[31:200, 10:97])
    assert difference(frame.shrunk_part(Rectangle(10, 30, 98, 200), (88, 170)), expected[30:200, 10:98]) < 3
    np.testing.assert_array_equal(frame.image, expected)


def joined(folder, picture, sizes):
    parts = [written(folder / f"{n}.h264", [np.asarray(Image.fromarray(picture).resize(s))] * 5) for n, s in sizes]
    (folder / "joined.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    return folder / "joined.h264"


def test_a_size_that_changes_is_brought_back_to_the_first(tmp_path, pictures):
    frames = list(read_frames(joined(tmp_path, pictures[0], enumerate([(320, 256), (160, 128), (640, 512)]))))
    assert [frame.size for frame in frames] == [(320, 256)] * 15
    assert max(difference(frame.image, pictures[0]) for frame in frames) < 6


def test_a_shape_that_changes_is_refused_and_each_part_can_be_read(tmp_path, pictures):
    path = joined(tmp_path, pictures[0], enumerate([(320, 256), (256, 320)]))
    with pytest.raises(InputError, match=r"changes from 320x256 to 256x320 at 0\.500 s"):
        list(read_frames(path, fps=10))
    assert [frame.size for frame in read_frames(path, fps=10, end=0.5)] == [(320, 256)] * 5
    assert [frame.size for frame in read_frames(path, fps=10, start=0.5)] == [(256, 320)] * 5


def as_hdr(picture, transfer):
    """BT.2408's mapping of ordinary video into BT.2100, with white at 203 cd/m²."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    weights = np.array([0.2627, 0.6780, 0.0593])
    light = 203 * (picture / 255) ** 2.4 @ to_bt2020.T + 1e-9
    if transfer == 16:
        power = (light / 10000) ** (2610 / 16384)
        signal = ((3424 + 77216 * power) / (4096 + 76544 * power)) ** (2523 / 32)
    else:
        scene = light / 1000 * (light @ weights / 1000)[..., None] ** (-1 / 6)
        bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    luma = signal @ weights
    blue, red = ((signal[..., channel] - luma)[::2, ::2] / span for channel, span in ((2, 1.8814), (0, 1.4746)))
    planes = [64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red]
    return av.VideoFrame.from_dlpack([plane.round().astype(np.uint16) for plane in planes], "yuv420p10le")


@pytest.mark.parametrize("transfer", [16, 18])
def test_pq_and_hlg_get_ordinary_colours(tmp_path, transfer):
    def prepare(stream):
        codec = stream.codec_context
        codec.pix_fmt = "yuv420p10le"
        codec.color_trc, codec.color_primaries, codec.colorspace, codec.color_range = transfer, 9, 9, 1

    colours = np.random.default_rng(0).integers(70, 225, (4, 4, 3))
    colours[0] = np.array([0, 30, 128, 255])[:, None]
    hdr = as_hdr(colours.repeat(16, 0).repeat(16, 1), transfer)
    hdr.color_trc, hdr.color_primaries, hdr.colorspace, hdr.color_range = transfer, 9, 9, 1
    [frame] = read_frames(written(tmp_path / "a.mov", [hdr], options={"qp": "0"}, prepare=prepare))
    part = frame.part(Rectangle(20, 6, 50, 41))
    assert difference(frame.image[8::16, 8::16], colours) < 5
    *greys, white = frame.image[8, 8::16, 1]
    assert greys == pytest.approx([0, 30, 128], abs=6)
    assert 230 < white < 250  # which leaves room for highlights
    np.testing.assert_array_equal(part, frame.image[6:41, 20:50])


@pytest.mark.parametrize("name", ["a.avi", "a.asf", "a.mp4"])
def test_b_frames_keep_their_times_in_any_container(tmp_path, pictures, name):
    frames = list(read_frames(written(tmp_path / name, pictures)))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(50) / 60, abs=2e-3)
    for number in (1, 2, 3, 4, 48):
        assert np.argmin([difference(frames[number].image, picture) for picture in pictures]) == number


def test_frames_that_an_avi_camera_dropped_are_a_gap_and_no_damage(tmp_path, pictures):
    numbers = [0, 1, 2, 6, 7, 8]
    path = written(tmp_path / "a.avi", pictures[:6], "mjpeg", {}, numbers=numbers)
    assert [60 * frame.time for frame in read_frames(path)] == pytest.approx(numbers)


def test_a_rate_that_is_given_replaces_a_files_clock_and_a_default_does_not(tmp_path):
    path = encode(tmp_path / "a.mp4", [np.full((32, 32, 3), number, np.uint8) for number in range(80)], rate=30)
    assert [frame.time for frame in read_frames(path, 240)] == pytest.approx(np.arange(80) / 30)
    assert [frame.time for frame in read_frames(path, 25, fps=240)] == pytest.approx(np.arange(80) / 240)
    late = list(read_frames(path, fps=10, start=6, end=7))
    assert [frame.time for frame in late] == pytest.approx(np.arange(60, 70) / 10)
    assert late[0].image.mean() == pytest.approx(60, abs=2)
    with pytest.raises(InputError, match="above 0"):
        list(read_frames(path, 25, fps=0))


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", B_FRAMES),
        ("a.avi", "libx264", B_FRAMES),
        ("a.avi", "mpeg4", {"bf": "2", "g": "12"}),
        ("a.avi", "mjpeg", {}),
        ("a.mp4", "libx265", HEVC),
    ],
)
@pytest.mark.parametrize("fps", [None, 240])
def test_only_whole_frames_come_out_of_a_damaged_file_and_at_their_times(tmp_path, pictures, name, codec, options, fps):
    path = written(tmp_path / name, pictures, codec, options)
    sound = [frame.image for frame in read_frames(path)]
    data = path.read_bytes()
    with av.open(BytesIO(data)) as container:
        packets = list(container.demux(video=0))
    first, last = (packets[number].pos + packets[number].size // 2 for number in (17, 19))
    path.write_bytes(data[:first] + bytes(last - first) + data[last:])
    said = []
    frames = {round(frame.time * (fps or 60)): frame for frame in read_frames(path, None, said.append, fps=fps)}
    assert len(said) == 1
    assert {*range(12), *range(37, 50)} <= frames.keys()
    assert len(frames) < 50
    for number, frame in frames.items():
        np.testing.assert_array_equal(frame.image, sound[number])
    with pytest.raises(InputError, match="cannot be decoded"):
        list(read_frames(path))


@pytest.mark.parametrize(
    ("codec", "options"), [("libx264", {"x264-params": f"{B_FRAMES['x264-params']}:open-gop=1"}), ("libx265", HEVC)]
)
def test_seeking_to_a_key_frame_that_earlier_frames_lean_on_is_no_damage(tmp_path, pictures, codec, options):
    path = written(tmp_path / "a.mp4", pictures, codec, options, rate=5)
    whole = list(read_frames(path))
    for first in (30, 35, 41, 42):
        frames = list(read_frames(path, start=first / 5))
        assert [frame.time for frame in frames] == [frame.time for frame in whole[first:]]
        np.testing.assert_array_equal(frames[0].image, whole[first].image)


@pytest.mark.parametrize(
    ("tag", "is_cut"), [(b"00:00:00,100000000", False), (b"about a second    ", False), (b"00:00:09,100000000", True)]
)
def test_matroskas_duration_tag_in_any_spelling(tmp_path, pictures, tag, is_cut):
    path = encode(tmp_path / "a.mkv", pictures[:5])
    data = path.read_bytes()
    assert b"00:00:00.100000000" in data
    path.write_bytes(data.replace(b"00:00:00.100000000", tag))
    said = []
    assert len(list(read_frames(path, None, said.append))) == 5
    assert bool(said) == is_cut


@pytest.mark.parametrize("size", [(2, 8192), (4096, 16)])
def test_a_picture_too_thin_for_a_person_is_refused(tmp_path, size):
    picture = np.zeros((*size, 3), np.uint8)
    Image.fromarray(picture).save(tmp_path / "a.png")
    for path in (encode(tmp_path / "a.mkv", [picture], "ffv1"), tmp_path / "a.png"):
        with pytest.raises(InputError, match="too thin"):
            list(read_frames(path))
