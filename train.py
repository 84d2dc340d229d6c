"""The same as `rstv train`."""

from rstv_lightning.cli.hydra_apps import run

if __name__ == "__main__":
    run("train")
