import re
import sys
import time

from rstv_lightning.runtime.heartbeat import doing, heartbeat


def printed_until(text, capsys):
    printed = ""
    deadline = time.monotonic() + 30
    while text not in printed and time.monotonic() < deadline:
        time.sleep(0.01)
        printed += capsys.readouterr().err
    return printed


def test_a_silence_is_broken_with_the_innermost_activity_on_a_line_of_its_own(capsys):
    stream = sys.stderr
    with heartbeat("Training", patience=0.2):
        with doing("Saving"):
            sys.stderr.write("a bar")
            assert re.search(r"a bar\nSaving: \d+ s", printed_until("Saving", capsys))
        assert re.search(r"Training: \d+ s", printed_until("Training", capsys))
    assert sys.stderr is stream


def test_a_job_that_wants_no_progress_stays_silent(capsys):
    with heartbeat("Training", enabled=False, patience=0.01):
        time.sleep(0.1)
    assert capsys.readouterr().err == ""
