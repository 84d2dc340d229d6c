"""How a user's mistake is reported, and the sizes beyond which input counts as one."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

# These are far above real use. Anything larger is refused before it can exhaust memory.
MAX_FRAME_SIDE = 8192  # pixels
MAX_JOINTS = 256
MAX_PEOPLE = 64  # in view at once, and with files of their own
MAX_WINDOW = 512  # frames
MAX_FRAME_RATE = 10000  # a second


class InputError(ValueError):
    """A fault in a file or setting. The message names it and the remedy."""


class DamagedVideoWarning(UserWarning):
    """Part of a video could not be read, so its poses cover only the rest."""


def list_faults(error: "ValidationError") -> str:
    """One line for each key that failed validation."""
    lines = []
    for fault in error.errors():
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "missing":
            lines.append(f"{key} is missing")
        elif fault["type"] == "extra_forbidden":
            lines.append(f"{key} is not a known key")
        elif fault["type"] == "value_error" and (not key or isinstance(fault["ctx"]["error"], InputError)):
            lines.append(str(fault["ctx"]["error"]))
        else:
            lines.append(f"{key or 'the content'} = {str(fault['input'])[:60]}: {fault['msg']}")
    return "\n  ".join(lines)


@contextmanager
def short_errors() -> Iterator[None]:
    """End the process with a message and no traceback on bad input, a file system fault or Ctrl-C."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def exit_on_sigterm() -> None:
    """Unwind, so that files are closed, and end with the status that a shell would give."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
