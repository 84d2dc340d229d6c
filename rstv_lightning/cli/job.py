"""One job's process, outside Hydra. Its arguments are the command, the output folder and the settings as JSON."""

import sys
from pathlib import Path

from rstv_lightning.config import EvaluateConfig, TrainConfig
from rstv_lightning.errors import short_errors


def main(command: str, out: str, settings: str) -> None:
    with short_errors():
        if command == "train":
            from rstv_lightning.training.job import train

            train(TrainConfig.model_validate_json(settings), Path(out))
        else:
            from rstv_lightning.evaluation.saved_model import evaluate

            evaluate(EvaluateConfig.model_validate_json(settings), Path(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
