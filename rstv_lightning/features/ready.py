"""The ready networks as a model's features: each frame's own estimate of the pose, in pixels."""

from rstv_lightning.features.extractor import Extractor
from rstv_lightning.ready.stored import StoredNetwork


class ReadyFeatures(Extractor):
    """The small network sees about `small_rate` frames a second as it tracks, and the large one `large_rate`."""

    def __init__(self, crop_size: int, small_rate: float, large_rate: float) -> None:
        super().__init__(crop_size)
        self.small_rate = small_rate
        self.large_rate = large_rate
        self.networks: dict[str, StoredNetwork] = {}  # filled in when the model is loaded

    @property
    def network_names(self) -> list[str]:
        return ["detector", "small", "large"] if self.large_rate else ["detector", "small"]
