import html
import json
import re
from dataclasses import replace

from support import train_config

from rstv_lightning.config import Protocol
from rstv_lightning.datasets.sources import read_dataset
from rstv_lightning.datasets.splits.hold_out import Lengths, hold_out
from rstv_lightning.evaluation.protocol import Scoring
from rstv_lightning.evaluation.results import score, write_report
from rstv_lightning.reports.tables import markdown

HOSTILE = "</script><b>& | *"


def test_the_report_needs_no_network_shows_the_figures_and_keeps_names_as_text(model, recordings, tmp_path):
    dataset = read_dataset(recordings, {"subject": ["S3"]})
    dataset.clips[0] = replace(dataset.clips[0], action=HOSTILE, subject=HOSTILE)
    scoring = Scoring(model, dataset, Protocol(seed=0, detector=None, trim=0))
    evaluation = scoring.evaluate("test", tmp_path)
    findings = write_report(scoring, evaluation, evaluation.metrics, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert not re.search(r"""(src|href)="(?!data:)|https?:|@import|url\(""", page)
    assert page.count("</script>") == 1
    assert "&lt;/script&gt;&lt;b&gt;" in page
    assert page.count('<img src="data:image/jpeg') == 3 + 3 + 2
    assert f"<b>{evaluation.metrics['mpjpe']:.1f}</b>" in page

    data = json.loads(re.search("const data = (.*);", page)[1])
    errors = [error for curve in data["curves"] for error in curve["errors"]]
    assert abs(sum(errors) / len(errors) - evaluation.metrics["mpjpe"]) < 0.1
    assert findings.worst[0].caption.endswith(f": {max(errors):.0f}")
    assert findings.best[0].caption.endswith(f": {min(errors):.0f}")
    head = model.skeleton.names.index("head")
    assert all(pose[head][1] > 400 for pose in data["playback"]["truth"])  # y is up


def test_the_report_gives_the_data_settings_cameras_warnings_and_an_optimistic_validation(model, recordings, tmp_path):
    dataset = read_dataset(recordings, {"subject": ["S1"], "action": ["walk"]})
    clips = [replace(clip, camera_name=HOSTILE) for clip in dataset.clips]
    dataset = hold_out(replace(dataset, clips=clips, warnings=(f"odd {HOSTILE}",)), Lengths(9, 4, 8))
    scoring = Scoring(model, dataset, train_config("data=folder", f"data.root='/{HOSTILE}'", "seed=77"))
    evaluation = score(scoring, "val", tmp_path)
    write_report(scoring, evaluation, evaluation.metrics, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert page.count("</script>") == 1
    assert "<b>&" not in page
    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
    error = f"{evaluation.metrics['mpjpe']:.1f}"
    for wanted in (
        f"train 1 17 17 0.3 S1 walk {HOSTILE}",
        f"Tracked {HOSTILE} 9 {error}",
        f"val (optimistic) 9 {error}",
        "the last 9 frames of each training take, after a gap of 4",
        f"odd {HOSTILE}",
        f"data.root /{HOSTILE}",
        "seed 77",
        "PA-MPJPE Procrustes-aligned",
    ):
        assert wanted in text


def test_names_stay_text_in_markdown():
    assert not set("<>*") & set(markdown([["Action"], [HOSTILE]]))
    assert markdown([["Action"], [HOSTILE]]).count("|") == 6
