import sys
from types import SimpleNamespace
from unittest.mock import Mock

from rstv_lightning.cli import job


def test_on_windows_a_job_waits_for_its_parent_without_a_pending_read(monkeypatch):
    peek = Mock(side_effect=[(0, 0), (0, 0), BrokenPipeError()])
    monkeypatch.setitem(sys.modules, "_winapi", SimpleNamespace(PeekNamedPipe=peek))
    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(get_osfhandle={0: "input"}.get))
    monkeypatch.setattr(job, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(job, "os", None)
    monkeypatch.setattr(job, "POLL", 0)
    job._wait_for_end_of_input()
    assert [call.args for call in peek.call_args_list] == [("input",)] * 3
