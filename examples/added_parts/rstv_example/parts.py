"""What the entry points name: each part's settings, and where its code is. Nothing here imports torch."""

from rstv_lightning.config import FolderData, NetworkFit
from rstv_lightning.registry import DatasetPart, FeaturesPart, RegressorPart
from rstv_lightning.spec import Count, FeaturesSpec, Positive, RegressorSpec


class PairsData(FolderData):
    relative_focal: Positive = 1.2  # `rstv check` gives no settings, so they need defaults


class ChangeSpec(FeaturesSpec):
    cells: Count


class PerceptronSpec(RegressorSpec):
    units: Count


class PerceptronConfig(PerceptronSpec, NetworkFit):
    pass


PAIRS = DatasetPart(reader="rstv_example.pairs:list_pairs", config=PairsData)
CHANGE = FeaturesPart(module="rstv_example.change:Change", spec=ChangeSpec)
PERCEPTRON = RegressorPart(module="rstv_example.perceptron:Perceptron", spec=PerceptronSpec, config=PerceptronConfig)
