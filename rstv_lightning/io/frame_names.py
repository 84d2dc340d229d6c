"""What the names of a folder's pictures say of their order, and of the frames that are missing between them."""

import re
from collections.abc import Sequence
from decimal import Decimal, localcontext
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import median_low

from natsort import natsorted

from rstv_lightning.errors import InputError

Numbers = dict[str, tuple[Decimal, ...]]  # those in each name

WHOLE = re.compile(r"\d+")
DECIMAL = re.compile(r"\d+(?:[.,]\d+)?")
LONGEST_NAME = 512  # digits, with room to divide
SPARSEST = 4  # a usual step of more than this many of the smallest is a clock's, whose ticks are not frames


def frame_numbers(names: Sequence[str], folder: Path) -> dict[str, int]:
    """In order, from 0."""
    unnumbered = [name for name in names if not WHOLE.search(name)]
    if len(unnumbered) == len(names):
        return {name: number for number, name in enumerate(natsorted(names, key=str.lower))}
    if unnumbered:
        raise InputError(f"{folder} holds '{unnumbered[0]}' among numbered pictures; move it to another folder")
    with localcontext(prec=LONGEST_NAME):
        numbers = min((_numbers(names, pattern) for pattern in _readings(names)), key=_unevenness)
        differences = _steps(numbers)
        steps = _in_frames(differences) if differences else [1] * (len(names) - 1)
    for name, following in pairwise(numbers):
        if numbers[name] == numbers[following]:
            raise InputError(
                f"{folder} holds '{name}' and '{following}', which have the same number; "
                "give each series of pictures a folder of its own"
            )
    return dict(zip(numbers, accumulate(steps, initial=0), strict=True))


def _readings(names: Sequence[str]) -> list[re.Pattern[str]]:
    """1.10 may be a time before 1.2, or the tenth frame of camera 1. But a counter is padded to one width."""
    fractions = [fraction for name in names for fraction in re.findall(r"\d[.,](\d+)", name)[-1:]]
    shortest = min(map(len, fractions), default=0)
    is_time = any(fraction.startswith("0") and len(fraction) > shortest for fraction in fractions)
    return [DECIMAL] if is_time else [DECIMAL, WHOLE]


def _numbers(names: Sequence[str], pattern: re.Pattern[str]) -> Numbers:
    found = {name: tuple(Decimal(text.replace(",", ".")) for text in pattern.findall(name)) for name in names}
    return {name: found[name] for name in sorted(names, key=found.__getitem__)}


def _steps(numbers: Numbers) -> list[Decimal]:
    """Of the first number that changes, if that alone tells the pictures apart."""
    changing = next((column for column in zip(*numbers.values(), strict=False) if len(set(column)) > 1), ())
    steps = [later - earlier for earlier, later in pairwise(changing)]
    if not steps or not all(steps):
        return []
    usual = median_low(steps)
    return [usual if _is_new_minute(*pair, usual) else pair[1] - pair[0] for pair in pairwise(changing)]


def _is_new_minute(earlier: Decimal, later: Decimal, usual: Decimal) -> bool:
    """A time of day that is written as one number leaps from 125959.96 to 130000.00."""
    seconds = (10**digits for digits in (0, 2, 3, 6))
    return any(usual < second and (earlier // second % 100, later // second % 100) == (59, 0) for second in seconds)


def _in_frames(steps: list[Decimal]) -> list[int]:
    smallest = min(steps)
    usual = median_low(steps)
    counts_frames = smallest >= 1 and usual <= SPARSEST * smallest and not any(step % smallest for step in steps)
    return [max(1, round(step / (smallest if counts_frames else usual))) for step in steps]


def _unevenness(numbers: Numbers) -> tuple[int, float]:
    """How badly they read as a video: the numbers that repeat, and then the frames that would be missing."""
    steps = _steps(numbers)
    return len(numbers) - len(set(numbers.values())), sum(_in_frames(steps)) - len(steps) if steps else float("inf")
