"""Saying what a job is doing, whenever it has printed nothing for a few seconds."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

PATIENCE = 4.0  # seconds

_activities: list[tuple[str, float]] = []  # with the time at which each began; the last is the innermost


@contextmanager
def doing(activity: str) -> Iterator[None]:
    _activities.append((activity, time.monotonic()))
    try:
        yield
    finally:
        _activities.pop()


class _Watched:
    """A stream that notes its last write."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.written = time.monotonic()
        self.mid_line = False  # as a progress bar leaves it

    def write(self, text: str) -> int:
        if text:
            self.written = time.monotonic()
            self.mid_line = not text.endswith("\n")
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def heartbeat(activity: str, enabled: bool = True, patience: float = PATIENCE) -> Iterator[None]:
    """Break each silence with the innermost `doing`, or else with `activity`."""
    if not enabled or isinstance(sys.stderr, _Watched):
        with doing(activity):
            yield
        return
    streams = _Watched(sys.stdout), _Watched(sys.stderr)
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(patience / 20):
            latest = max(streams, key=lambda stream: stream.written)
            if time.monotonic() - latest.written > patience:
                text, began = _activities[-1]
                start = "\n" if latest.mid_line else ""
                print(f"{start}{text}: {time.monotonic() - began:.0f} s", file=streams[1], flush=True)

    thread = threading.Thread(target=beat, daemon=True)
    with doing(activity), redirect_stdout(cast(TextIO, streams[0])), redirect_stderr(cast(TextIO, streams[1])):
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
