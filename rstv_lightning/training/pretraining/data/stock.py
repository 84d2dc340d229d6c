"""The assets, opened on a device. Validation has its own people, recorded poses and photographs."""

from collections.abc import Sequence

import torch

from rstv_lightning.io.cache.entries import Entry
from rstv_lightning.training.pretraining.assets.people_file import People
from rstv_lightning.training.pretraining.data.camera import Camera
from rstv_lightning.training.pretraining.data.crops import CropMaker
from rstv_lightning.training.pretraining.data.cuttings import Backgrounds, Portraits, Scenes
from rstv_lightning.training.pretraining.data.people import RandomPeople
from rstv_lightning.training.pretraining.data.photographs import Shelf
from rstv_lightning.training.pretraining.data.scenes import SceneMaker
from rstv_lightning.training.pretraining.dice import Dice
from rstv_lightning.training.pretraining.rendering.poses import Poser
from rstv_lightning.training.pretraining.rendering.renderer import Renderer
from rstv_lightning.training.pretraining.rendering.wardrobe import Pool, Wardrobe

Maker = CropMaker | SceneMaker

PRINTS = 128  # backgrounds that cloth is printed with
HELD_OUT = 0.03  # of the recorded poses. They are the last, since neighbours in a recording are nearly alike


class Stock:
    def __init__(
        self, people: People, cuttings: Sequence[Entry], device: torch.device, dtype: torch.dtype | None = None
    ) -> None:
        self.people = people
        self.cuttings = cuttings
        self.device = device
        self.backgrounds = Shelf(cuttings, "train", Backgrounds, device)
        prints = self.backgrounds.draw(PRINTS, Dice(device, "prints")).pixels
        # Moving pictures through memory is most of a GPU's work here, and half precision halves it.
        self.wardrobe = Wardrobe(people, prints, dtype or (torch.float16 if device.type == "cuda" else torch.float32))

    def maker(self, scenes: bool, split: str, pool: Pool, cast: int, compiled: bool = False) -> Maker:
        """`cast` is how many of the pool's people a batch shows."""
        people = RandomPeople(Renderer(self.wardrobe.rig, self._poser(split), compiled), pool, cast)
        camera = Camera(compiled)
        if scenes:
            return SceneMaker(people, Shelf(self.cuttings, split, Scenes, self.device), self.backgrounds, camera)
        return CropMaker(people, Shelf(self.cuttings, split, Portraits, self.device), self.backgrounds, camera)

    def _poser(self, split: str) -> Poser:
        recordings = self.people.recordings
        held_out = max(1, round(HELD_OUT * len(recordings.poses)))
        poses = recordings.poses[:-held_out] if split == "train" else recordings.poses[-held_out:]
        return Poser(self.people.body, recordings._replace(poses=poses), self.device)
