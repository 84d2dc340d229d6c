from dataclasses import replace
from pathlib import Path

import pytest
import torch
import yaml
from scipy.spatial.transform import Rotation
from support import snapshot, train_config

from rstv_lightning.config import TrainConfig, validate
from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.datasets.sources import load_training_data
from rstv_lightning.datasets.splits.hold_out import Lengths, hold_out, leave_out
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.skeleton import Skeleton
from rstv_lightning.io.cache.entries import Cache

SKELETON = Skeleton({"a": None, "b": "a", "c": "b", "d": "a"})
LENGTHS = Lengths.for_window(24)


def take(name, frames, subject="", rate=60, delays=(0, 0), shared_file=True):
    """A random movement, from a camera for each of `delays`: the frames by which it began late."""
    movement = 10 * torch.randn(frames, 4, 3).cumsum(0)
    clips = []
    for view, delay in enumerate(delays):
        turned = movement[delay:] @ torch.tensor(Rotation.from_euler("y", view).as_matrix()).float()
        times = torch.arange(frames - delay).double() / rate
        joints = turned + torch.tensor([0, 0, 5000])
        clip = Clip(Path(f"{name}.{view}.mp4"), 0, times, joints, Camera.assumed((640, 480), 1), "train", subject)
        clips.append(replace(clip, source=f"{name}.trc", offset=delay / rate) if shared_file else clip)
    return clips


def held(*takes, lengths=LENGTHS, **options):
    return hold_out(Dataset(SKELETON, [clip for clips in takes for clip in clips]), lengths, **options)


def spans(dataset, split):
    return [(clip.video.name, clip.start, clip.start + len(clip)) for clip in dataset.split(split)]


def test_a_whole_subject_validates_under_any_spelling():
    dataset = held(take("a", 200, "Ana"), take("b", 40, "ben"), take("c", 200, "Cy"), take("d", 40, "Ben "))
    assert spans(dataset, "val") == [(f"{name}.{view}.mp4", 0, 40) for name in "bd" for view in "01"]
    assert {clip.subject for clip in dataset.split("train")} == {"Ana", "Cy"}
    assert (dataset.hold_out.method, dataset.hold_out.held_out, dataset.hold_out.optimistic) == (
        "subjects",
        ["ben"],
        False,
    )


@pytest.mark.parametrize("shared_file", [True, False])
@pytest.mark.parametrize("subjects", [("ana", "ana", "ana"), ("", "", ""), ("ana", "", "ben")])
def test_without_subjects_to_spare_all_views_of_a_take_validate(subjects, shared_file):
    sizes = zip("abc", (200, 60, 200), subjects, strict=True)
    dataset = held(*(take(*own, delays=(0, 7, 0), shared_file=shared_file) for own in sizes))
    assert spans(dataset, "val") == [("b.0.mp4", 0, 60), ("b.1.mp4", 0, 53), ("b.2.mp4", 0, 60)]
    assert (dataset.hold_out.method, dataset.hold_out.optimistic) == ("takes", False)


def test_a_tenth_of_many_subjects_validates_and_a_few_frames_never_do():
    dataset = held(*(take(f"t{number}", 30, f"S{number}") for number in range(30)))
    assert dataset.hold_out.held_out == ["S9", "S19", "S29"]
    assert held(take("long", 1000, "ana"), take("short", 4, "ben")).hold_out.method == "stretch"


@pytest.mark.parametrize("shared_file", [True, False])
def test_one_take_gives_the_same_moments_of_every_view_after_a_gap(shared_file):
    dataset = held(take("a", 500, delays=(0, 30), shared_file=shared_file))
    assert spans(dataset, "train") == [("a.0.mp4", 0, 426), ("a.1.mp4", 0, 396)]
    assert spans(dataset, "val") == [("a.0.mp4", 450, 500), ("a.1.mp4", 420, 470)]
    assert dataset.hold_out.optimistic


@pytest.mark.parametrize(
    ("lengths", "training", "first"),
    [
        (LENGTHS, 35, 45),
        (Lengths.for_window(48), 48, 53),  # too long to be spared
        (Lengths.for_window(8, rate=30), 35, 53),
        (Lengths.for_window(24, rate=120), 45, 57),
        (Lengths(stretch=10, gap=3, training=1), 57, 60),
    ],
)
def test_a_short_take_keeps_half_of_its_frames_and_a_whole_window(lengths, training, first):
    dataset = held(take("a", 70, delays=(0,)), lengths=lengths)
    assert spans(dataset, "train")[0][2] == pytest.approx(training, abs=2 * bool(lengths.rate))
    assert spans(dataset, "val")[0][1:] == pytest.approx((first, 70), abs=bool(lengths.rate))
    assert ("too short" in dataset.hold_out.description) == (lengths.stretch == 49)


def test_a_take_no_longer_than_the_window_only_trains():
    dataset = held(take("a", 24))
    assert (len(dataset.split("train")), dataset.split("val"), dataset.hold_out) == (2, [], None)


def test_listed_clips_are_kept_and_called_optimistic_if_their_take_trains():
    first, second = take("a", 100)
    assert held([first, replace(second, split="val")]).hold_out.optimistic
    apart = held([first], [replace(clip, split="val") for clip in take("b", 100)])
    assert (len(apart.split("val")), apart.hold_out.optimistic) == (2, False)


def test_a_left_out_subject_tests_and_all_others_train():
    clips = take("a", 30, "ana") + [replace(clip, split="test") for clip in take("b", 30, "ben")]
    assert [clip.split for clip in leave_out(Dataset(SKELETON, clips), "Ana").clips] == 2 * ["test"] + 2 * ["train"]
    with pytest.raises(InputError, match="leave_out: no clip has 'cy'"):
        leave_out(Dataset(SKELETON, clips), "cy")


def test_a_run_stored_without_the_setting_keeps_the_ends_of_its_clips(folder, tmp_path):
    row = "S1/walk.cam1.mp4,S1/walk.npz,calibration.toml,cam1,train,5,25"
    (folder / "clips.csv").write_text(f"video,poses,calibration,camera,split,start,end\n{row}")
    before = snapshot(folder)
    stored = yaml.safe_load(train_config("data=folder", f"data.root={folder}").model_dump_json(exclude={"validation"}))
    dataset = load_training_data(validate(TrainConfig, stored), Cache(tmp_path / "cache"))
    assert [(clip.split, clip.start, len(clip)) for clip in dataset.clips] == [("train", 5, 18), ("val", 23, 2)]
    assert dataset.hold_out.optimistic
    assert snapshot(folder) == before
