"""The same as `rstv evaluate`."""

from rstv_lightning.cli.hydra_apps import evaluate

if __name__ == "__main__":
    evaluate()
