"""The `rstv` command."""

import argparse
import sys
from pathlib import Path

from rstv_lightning.errors import short_errors

FORMATS = ("npz", "mp4")


def _box(text: str) -> list[float]:
    try:
        left, top, width, height = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not four numbers: left,top,width,height") from None
    return [left, top, width, height]


def _formats(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    if not set(names) <= set(FORMATS):
        raise argparse.ArgumentTypeError(f"'{text}' is not a list from {','.join(FORMATS)}")
    return names


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rstv", description="Learn 3D pose from single-camera video.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("train", help="train, save and score a model; takes Hydra overrides")
    commands.add_parser("evaluate", help="score a saved model: model=DIR; takes Hydra overrides")
    predict = commands.add_parser("predict", help="write the poses in videos")
    predict.add_argument("model", type=Path, help="a run's model/ folder")
    predict.add_argument("videos", type=Path, nargs="+", metavar="video")
    predict.add_argument(
        "--box",
        type=_box,
        required=True,
        metavar="X,Y,W,H",
        help="a rough box around the person in the first frame: left, top, width and height in pixels",
    )
    predict.add_argument("--out", type=Path, default=Path("predictions"), metavar="DIR", help="default: %(default)s")
    predict.add_argument("--format", type=_formats, default=",".join(FORMATS), help="default: %(default)s")
    predict.add_argument("--calibration", type=Path, metavar="FILE", help="an Anipose or Pose2Sim TOML file")
    predict.add_argument("--camera", metavar="NAME", help="which of the calibration's cameras took the videos")
    predict.add_argument("--up", metavar="AXIS", help="the calibration's up axis; default: the training data's")
    predict.add_argument("--units", help="the calibration's: mm, cm or m; default: the training data's")
    predict.add_argument(
        "--height", type=float, metavar="MM", help="the person's standing height, which sets their size"
    )
    predict.add_argument("--device", help="such as cpu or cuda:0; default: a GPU when there is one")
    return parser


def main() -> None:
    if sys.argv[1:2] in (["train"], ["evaluate"]):
        from rstv_lightning.cli import hydra_apps

        getattr(hydra_apps, sys.argv.pop(1))()
        return
    words = sys.argv[1:]
    # argparse would take a value such as -5,0,80,200 or -y for another option.
    for option in ("--box", "--up"):
        if option in words[:-1]:
            at = words.index(option)
            words[at : at + 2] = [f"{option}={words[at + 1]}"]
    arguments = _parser().parse_args(words)
    with short_errors():
        from rstv_lightning.cli.predict import predict

        predict(arguments)
