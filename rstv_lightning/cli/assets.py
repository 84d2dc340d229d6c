"""`rstv assets`."""

from argparse import Namespace

from rstv_lightning.io.files import require_unused
from rstv_lightning.runtime.heartbeat import heartbeat
from rstv_lightning.training.pretraining.assets.building import build_assets


def main(arguments: Namespace) -> None:
    require_unused(arguments.out, "OUT")
    with heartbeat("Building the assets"):
        content = build_assets(
            arguments.out, arguments.makehuman, arguments.cmu, arguments.photos, arguments.backgrounds
        )
    print(f"Wrote {content} into {arguments.out}")
