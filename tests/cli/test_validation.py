import csv
import json

import pytest
from support import TINY, figures, rstv

from rstv_lightning.cli.sweeps import shared_validation
from rstv_lightning.config import EvaluateConfig
from rstv_lightning.evaluation.saved_model import evaluate

QUICK = ["motion=labels", "logger=csv", *(word for word in TINY if not word.startswith("motion."))]


def clips(metrics):
    return [(clip["video"], clip["start"]) for clip in metrics["protocol"]["clips"]], metrics["frames"]


def evaluated(run, out, split, **filters):
    data = {"name": "trained", "subjects": None, "actions": None, "cameras": None} | filters
    settings = {"seed": 0, "detector": None, "trim": 0, "device": "cpu", "cache_dir": None}
    evaluate(EvaluateConfig(model=run / "model", data=data, split=split, **settings), out)
    return figures(out)


def test_a_sweep_on_one_take_validates_on_the_same_frames_and_names_no_winner(recordings, tmp_path):
    data = ["data=folder", f"data.root={recordings}", "data.subjects=[S1,S3]", "data.actions=[walk]"]
    printed = rstv("train", "-m", *data, *QUICK, "window=4,8", f"hydra.sweep.dir={tmp_path}/s").stdout
    short, long = (figures(tmp_path / "s" / job)["validation"] for job in "01")
    assert clips(short) == clips(long) == ([(str(recordings / "S1/walk.cam1.mp4"), 21)], 9)
    assert short["hold_out"]["optimistic"]
    assert "so the figure is optimistic" in printed
    assert f"{long['mpjpe']:.1f} (optimistic)" in printed
    assert "Best on validation" not in printed
    rows = csv.DictReader((tmp_path / "s/sweep.csv").read_text().splitlines())
    assert [(row["best"], row["val_optimistic"]) for row in rows] == [("0", "1")] * 2
    again = evaluated(tmp_path / "s/0", tmp_path / "e", "val")
    assert (clips(again), again["mpjpe"], again["hold_out"]) == (clips(short), short["mpjpe"], short["hold_out"])


def test_each_subject_is_left_out_in_turn_and_the_table_pools_their_frames(folder, tmp_path):
    header, *rows = (folder / "clips.csv").read_text().splitlines()
    kept = [row for row in rows if row.endswith("walk") or (row.endswith("squat") and "S1" in row)]
    (folder / "clips.csv").write_text("\n".join([header, *kept]))
    words = ["cross_validation=subjects", "data=folder", f"data.root={folder}", *QUICK]
    printed = rstv("train", *words, f"hydra.sweep.dir={tmp_path}/s").stdout
    folds = [figures(tmp_path / "s" / job) for job in "012"]
    assert [[*fold["per_subject_action"]] for fold in folds] == [["S1 squat", "S1 walk"], ["S2 walk"], ["S3 walk"]]
    pooled = (2 * folds[0]["mpjpe"] + folds[1]["mpjpe"] + folds[2]["mpjpe"]) / 4
    assert ["Pooled", "120", f"{pooled:.1f}"] in [line.split()[:3] for line in printed.splitlines()]
    table = {row["subject"]: row for row in csv.DictReader((tmp_path / "s/pooled.csv").read_text().splitlines())}
    assert float(table["Mean of subjects"]["mpjpe"]) == pytest.approx(sum(fold["mpjpe"] for fold in folds) / 3)

    assert clips(evaluated(tmp_path / "s/0", tmp_path / "test", "test")) == clips(folds[0])
    assert clips(evaluated(tmp_path / "s/1", tmp_path / "val", "val", actions=["walk"])) == clips(
        folds[1]["validation"]
    )
    done = rstv("train", *words, "data.subjects=[S1]", f"hydra.sweep.dir={tmp_path}/one", fails=True)
    assert "needs two or more subjects" in done.stderr


def test_the_rest_of_a_sweep_that_was_stored_without_a_choice_gets_the_split_of_its_first_jobs(tmp_path):
    (tmp_path / "sweep.json").write_text(json.dumps({"folder": "", "words": [], "keys": [], "windows": [4, 8]}))
    assert shared_validation(tmp_path, {"hold_out": "auto"}, 8) == {"hold_out": "clip_ends"}
