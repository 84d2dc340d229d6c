"""The same as `rstv evaluate`."""

from rstv_lightning.cli.hydra_apps import run

if __name__ == "__main__":
    run("evaluate")
