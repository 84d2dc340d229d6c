"""A folder of assets, from their public sources."""

from collections.abc import Sequence
from pathlib import Path

from rstv_lightning.io.files import filled_whole
from rstv_lightning.runtime.parallel import worker_threads
from rstv_lightning.training.pretraining.assets.anny_body import anny_body
from rstv_lightning.training.pretraining.assets.cmu import read_cmu
from rstv_lightning.training.pretraining.assets.coco import Listed, list_backgrounds, list_coco
from rstv_lightning.training.pretraining.assets.makehuman import read_makehuman
from rstv_lightning.training.pretraining.assets.people_file import PEOPLE, People, write_people
from rstv_lightning.training.pretraining.assets.photo_files import PATTERN, write_photos

FILE_PHOTOS = 2000  # in each file, which is read whole
HELD_OUT = 30  # one in so many labelled pictures validates
MOST_BACKGROUNDS = 4000  # of a COCO folder's pictures of nobody


def build_assets(out: Path, makehuman: Path, cmu: Path, photos: Sequence[Path], backgrounds: Sequence[Path]) -> str:
    """It returns what they hold, in words."""
    listed = [own for folder in photos for own in list_coco(folder)]
    labelled = [own for own in listed if own.people]
    empty = [own for own in listed if own.is_background][:MOST_BACKGROUNDS]
    empty += [own for folder in backgrounds for own in list_backgrounds(folder)]
    skins, garments = read_makehuman(makehuman)
    recordings = read_cmu(cmu)
    body, mesh = anny_body()
    with filled_whole(out) as folder:
        write_people(folder / PEOPLE, People(body, mesh, skins, garments, recordings))
        _write_pictures(folder, labelled, empty)
    return (
        f"{len(body.shapes)} bodies, {len(skins)} skins, {len(garments)} garments, {len(recordings.poses)} poses, "
        f"{len(labelled)} labelled photographs and {len(empty)} backgrounds"
    )


def _write_pictures(folder: Path, labelled: list[Listed], empty: list[Listed]) -> None:
    orders = [(own, number % HELD_OUT == HELD_OUT - 1) for number, own in enumerate(labelled)]
    orders += [(own, False) for own in empty]
    with worker_threads() as workers:
        for start in range(0, len(orders), FILE_PHOTOS):
            photos = workers.map(lambda order: Listed.read(*order), orders[start : start + FILE_PHOTOS])
            write_photos(folder / PATTERN.replace("*", f"-{start // FILE_PHOTOS:03}"), photos)
