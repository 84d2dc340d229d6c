"""What a run remembers of its data, so that it is never resumed on other data."""

from pathlib import Path

from rstv_lightning.datasets.clip import Dataset
from rstv_lightning.errors import InputError
from rstv_lightning.io.cache.keys import fingerprint
from rstv_lightning.io.files import write_text
from rstv_lightning.io.run_folder import CHECKPOINTS


def has_begun(run: Path) -> bool:
    return (run / CHECKPOINTS / "data").exists()


def require_same_data(run: Path, dataset: Dataset) -> None:
    """Stored runs hold these fingerprints, so their formulas must stay. What is added gets a file of its own."""
    clips = [(clip.split, clip.start, clip.joints, clip.video_bytes()) for clip in dataset.clips]
    cameras = [clip.camera for clip in dataset.clips]  # whose places are in the joints
    lenses = [(own.size, own.matrix.float(), own.distortion.float(), own.fisheye) for own in cameras]
    _require_same(run, "data", "the data", clips)
    _require_same(run, "lenses", "a camera's lens", lenses)


def require_same_assets(run: Path, files: list[Path]) -> None:
    _require_same(run, "assets", "the folder of assets", [(file.name, file.stat().st_size) for file in files])


def _require_same(run: Path, name: str, subject: str, content: object) -> None:
    record = run / CHECKPOINTS / name
    if record.exists() and record.read_text() != fingerprint(content):
        raise InputError(f"{subject} has changed since {run} began, so it cannot be resumed; start a new run")
    write_text(record, fingerprint(content))
