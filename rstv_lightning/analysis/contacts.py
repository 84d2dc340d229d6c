"""From an ankle's turning points to the moments at which the foot lands and leaves."""

import numpy as np

from rstv_lightning.analysis.legs import Legs, Step

CONTACT_SPEED = 0.5  # of its speed in mid-stance, from which a runner's foot is on the ground
OWN_SHARE = 0.3  # of an estimated event's time, beside that of the same event in the other steps
ROUNDING = 0.3  # the share of a strike's distance from its step's middle that smoothing has taken from it


def steadied(legs: Legs, steps: list[Step]) -> list[Step]:
    """A walk's events in estimated poses, whose peaks are rounded and noisy.

    The moments at which the ankles pass each other are sharp. So each event is drawn to its usual place between those.
    """
    end = len(legs.times)
    whole = [step for step in steps if step.rows.start > 0 and step.rows.stop < end]
    if not whole:
        return steps
    usual = np.median([step.rows.stop - step.rows.start for step in whole])
    phases = {event: _usual_phase(whole, event) for event in ("strike", "other_off")}

    def placed(step: Step, event: str, rounding: float = 0.0) -> int | None:
        seen = getattr(step, event)
        phase = phases[event]
        first, last = step.rows.start, step.rows.stop
        is_cut = first == 0 or last == end
        if phase is None or (is_cut and last - first > 1.2 * usual):  # they start or stop here
            return seen
        if is_cut:
            first, last = (last - usual, last) if first == 0 else (first, first + usual)
        row = first + phase * (last - first)
        if seen is not None:
            row += OWN_SHARE * (seen - row)
        row += rounding * (phase - 0.5) * (last - first)
        return round(row) if 0 <= row <= end - 1 else None

    return [
        step._replace(strike=placed(step, "strike", ROUNDING), other_off=placed(step, "other_off")) for step in steps
    ]


def _usual_phase(steps: list[Step], event: str) -> float | None:
    """How far through its step an event comes."""
    seen = [(row, step.rows) for step in steps if (row := getattr(step, event)) is not None]
    return float(np.median([(row - rows.start) / (rows.stop - rows.start) for row, rows in seen])) if seen else None


def in_contact(legs: Legs, steps: list[Step]) -> list[Step]:
    """A run's events, from the turning points that a walk's would be. A foot stands as the other passes it."""
    backwards = -np.gradient(legs.ahead, axis=0)
    standing_speed = np.median([backwards[step.rows.start, 1 - step.foot] for step in steps[1:] or steps])
    slow = backwards < CONTACT_SPEED * standing_speed

    def strike(step: Step) -> int | None:
        if step.strike is None or (rows := slow[step.strike : step.rows.stop, step.foot]).all():
            return None
        return step.strike + int(rows.argmin())

    def other_off(step: Step) -> int | None:
        if step.other_off is None or (rows := slow[step.rows.start : step.other_off, 1 - step.foot]).all():
            return None
        return step.other_off - int(rows[::-1].argmin())

    return [step._replace(strike=strike(step), other_off=other_off(step)) for step in steps]
