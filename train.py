"""The same as `rstv train`."""

from rstv_lightning.cli.hydra_apps import train

if __name__ == "__main__":
    train()
