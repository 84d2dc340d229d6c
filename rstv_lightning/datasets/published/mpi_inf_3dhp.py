"""MPI-INF-3DHP: S1 to S8 train, and the valid frames of TS1 to TS6 test. Poses are `annot3`, at their true size."""

from functools import lru_cache, partial
from pathlib import Path

import h5py
import numpy as np
import torch
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.datasets.published.common import HUMAN, reading, require_reprojection, shaped
from rstv_lightning.datasets.scans import VideoFacts
from rstv_lightning.datasets.takes import Filters, Labelled, Listing, Problems, Take, selected
from rstv_lightning.errors import InputError
from rstv_lightning.geometry.camera import Camera
from rstv_lightning.geometry.resection import fit_lens

TRAIN_JOINTS = [4, 23, 24, 25, 18, 19, 20, 3, 5, 6, 7, 9, 10, 11, 14, 15, 16]
TEST_JOINTS = [14, 8, 9, 10, 11, 12, 13, 15, 1, 16, 0, 5, 6, 7, 2, 3, 4]
USABLE = {  # frames of S1 to S8; the annotations can run longer
    "Seq1": (6416, 6502, 12488, 6171, 12820, 6188, 6239, 6468),
    "Seq2": (12430, 6081, 12283, 6675, 12312, 6145, 6320, 6054),
}
# Frames, from 0, whose labels have left and right exchanged, as vegesm/pose_refinement notes.
EXCHANGED = {("S4", "Seq2"): slice(3759, 5853)}
TEST_RATES = (50.0, 50.0, 50.0, 50.0, 25.0, 25.0)  # assumed: the pictures carry none
DOWNLOAD = (
    "Run get_dataset.sh and get_testset.sh from the MPI-INF-3DHP site with data.root as their destination, so that it "
    "holds S1/Seq1 and so on, and mpi_inf_3dhp_test_set"
)


def list_mpi_inf_3dhp(root: Path, filters: Filters, problems: Problems) -> Listing:
    takes = []
    annotations = lru_cache(1)(_annotations)

    def label(folder: Path, view: int, usable: int, video: VideoFacts) -> Labelled:
        path = folder / "annot.mat"
        with reading(path, DOWNLOAD):
            pixels, points = (
                shaped(annotations(path)[f"annot{n}"][view, 0], path, -1, 28 * n).unflatten(1, (28, n))[:usable]
                for n in (2, 3)
            )
        camera = read_camera(folder / "camera.calibration", view)
        require_reprojection(camera.project(points), pixels, 5.0, path)
        points[EXCHANGED.get((folder.parent.name, folder.name), slice(0))] = torch.nan
        return Labelled(0, points[:, TRAIN_JOINTS], camera.fitted_to(video.size, str(folder)))

    for number, sequence in ((number, sequence) for number in range(1, 9) for sequence in USABLE):
        folder = root / f"S{number}" / sequence
        views = sorted(int(path.stem.removeprefix("video_")) for path in folder.glob("imageSequence/video_[0-9]*.avi"))
        for view in views or [0] * folder.is_dir():
            video = folder / "imageSequence" / f"video_{view}.avi"
            names = ("train", f"S{number}", sequence, str(view))
            takes.append(
                Take(f"S{number} {sequence}", video, *names, partial(label, folder, view, USABLE[sequence][number - 1]))
            )
    tests = root / "mpi_inf_3dhp_test_set"
    tests = tests / tests.name if (tests / tests.name).is_dir() else tests
    if not takes and not tests.is_dir():
        raise InputError(f"{root} holds no MPI-INF-3DHP recordings. {DOWNLOAD}")
    if not tests.is_dir():
        problems.warnings.append(f"{tests} does not exist, so there is no test split. {DOWNLOAD}")
    scored = [
        Take(name, tests / name / "imageSequence", "test", name, name, "test", partial(_test_label, tests / name), rate)
        for number, rate in enumerate(TEST_RATES, 1)
        if (tests / (name := f"TS{number}")).is_dir()
    ]
    # The test set has cameras and sequences of its own, which the training set's names say nothing about.
    takes = selected(takes, {**filters, "subject": None}, DOWNLOAD) + scored if takes else scored
    pck_joints = tuple(name for name in HUMAN.names if name not in ("pelvis", "spine", "head"))
    chosen = selected(takes, {"subject": filters.get("subject")}, DOWNLOAD)
    return Listing(Dataset(HUMAN, [], up="y", pck_joints=pck_joints), chosen, DOWNLOAD)


def _annotations(path: Path) -> dict[str, np.ndarray]:
    try:
        return loadmat(path, variable_names=["annot2", "annot3"])
    except MatReadError as error:
        raise ValueError(error) from None


def read_camera(path: Path, view: int) -> Camera:
    with reading(path, DOWNLOAD):
        lines = [line.split() for line in path.read_text().splitlines()[1:] if line.strip()]
        own = {key: [float(word) for word in words] for key, *words in lines[7 * view + 1 : 7 * view + 7]}
        lens, place = (shaped(np.array(own[key]), path, 16).view(4, 4) for key in ("intrinsic", "extrinsic"))
        width, height = map(int, own["size"])
    return Camera((width, height), lens[:3, :3], rotation=place[:3, :3], translation=place[:3, 3])


def _test_label(folder: Path, video: VideoFacts) -> Labelled:
    """The test set comes without a calibration, so its lens is fitted to its own labels."""
    with reading(path := folder / "annot_data.mat", DOWNLOAD), h5py.File(path) as file:
        pixels, points = (shaped(file[f"annot{n}"][()], path, -1, 1, 17, n)[:, 0] for n in (2, 3))
        valid = shaped(file["valid_frame"][()], path, len(points), 1)[:, 0] > 0
    camera = fit_lens(points[valid].flatten(0, 1), pixels[valid].flatten(0, 1), video.size)
    require_reprojection(camera.project(points[valid]), pixels[valid], 5.0, path)
    return Labelled(0, points.where(valid[:, None, None], torch.nan)[:, TEST_JOINTS], camera)
