"""`rstv check`."""

from argparse import Namespace
from datetime import datetime
from pathlib import Path

from rstv_lightning.datasets.sources import survey
from rstv_lightning.errors import InputError
from rstv_lightning.evaluation.picture_check.check import check_against_pictures
from rstv_lightning.io.cache.entries import Cache
from rstv_lightning.io.files import require_unused
from rstv_lightning.reports.background import split_rows
from rstv_lightning.reports.label_sheets import write_label_sheets
from rstv_lightning.reports.tables import aligned

MOST_CLIPS = 48  # that are drawn: those with problems first, then a spread of the rest


def main(arguments: Namespace) -> None:
    out = arguments.out or Path(f"outputs/{datetime.now():%Y-%m-%d/%H-%M-%S.%f}")
    require_unused(out, "--out")
    dataset, problems = survey(arguments.layout, arguments.dataset, {}, cache := Cache(None))
    check_against_pictures(dataset, problems, (), cache, thorough=True)
    if not dataset.split("train") and not problems.errors:
        problems.warnings.append("there are no train clips")
    print(aligned(split_rows(dataset)))
    if splits := dataset.model_labelled_splits:
        print(
            f"The labels of {', '.join(splits)} are a model's estimates, so figures measure agreement with that model."
        )
    if dataset.clips:
        named = [clip for clip in dataset.clips if any(str(clip.video) in error for error in problems.errors)]
        spread = dataset.clips[:: 1 + len(dataset.clips) // (MOST_CLIPS + 1)]
        clips = list({id(clip): clip for clip in named + spread}.values())[:MOST_CLIPS]
        write_label_sheets(out, clips, dataset.skeleton)
        print(f"The labels of {len(clips)} of the {len(dataset.clips)} clips are drawn in {out}. Look at them.")
    for warning in problems.warnings:
        print(f"warning: {warning}")
    if problems.errors:
        raise InputError(f"{len(problems.errors)} problem(s) would stop training:\n" + "\n".join(problems.errors))
    print("Nothing was found that would stop training.")
