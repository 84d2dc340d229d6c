"""The same as `rstv evaluate`."""

from rstv_lightning.cli.hydra_apps import main

if __name__ == "__main__":
    main("evaluate")
