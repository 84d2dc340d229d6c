"""The same as `rstv train`."""

from rstv_lightning.cli.hydra_apps import main

if __name__ == "__main__":
    main("train")
