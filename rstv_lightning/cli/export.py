"""`rstv export`."""

from argparse import Namespace

from rstv_lightning.export.onnx import export_onnx
from rstv_lightning.inference.estimator import PoseEstimator
from rstv_lightning.io.files import require_unused


def main(arguments: Namespace) -> None:
    require_unused(arguments.out, "OUT")
    export_onnx(PoseEstimator.load(arguments.model, "cpu"), arguments.out)
    print(f"Wrote {', '.join(sorted(path.name for path in arguments.out.iterdir()))} into {arguments.out}")
