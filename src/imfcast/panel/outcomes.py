"""What followed some origins, as far as the panel's bars tell."""

import numpy as np

from imfcast.arrays import Floats, Ints
from imfcast.panel.panel import Panel


class Outcomes:
    """Arrays are (row, step), and NaN where it is not known yet, suspended, or across a bridged corporate action."""

    def __init__(self, panel: Panel, rows: Ints) -> None:
        self.panel, self.rows = panel, rows[:, None]
        sessions, column = panel.inputs["sessions"][rows], panel.column[self.rows]
        day = np.minimum(np.searchsorted(panel.dates, sessions), len(panel.dates) - 1)
        bridges = np.nancumsum(panel.bars["bridged"], axis=0)
        later = panel.row_at[day, column]
        known = (panel.dates[day] == sessions) & (later >= 0)
        known &= bridges[day, column] == bridges[panel.day[self.rows], column]
        self.later: Ints = np.where(known, later, self.rows)  # the row of each step, or else the origin's
        self._known = np.where(known, 1.0, np.nan)

    def prices(self, target: str) -> Floats:
        """As quoted on the origin day."""
        return self._restated(target, self.rows)

    def moves(self, target: str) -> Floats:
        """The log return from the origin's close."""
        return np.log(self.prices(target) / self.panel.quoted("close", self.rows))

    def offsets(self, target: str) -> Floats:
        """The log return from the close of the day before."""
        before = self.panel.previous[self.later]
        return np.log(self._restated(target, before) / self.panel.quoted("close", before))

    def ranges(self) -> Floats:
        """The mean daily range from the origin to the step."""
        total = self.panel.inputs["range"][self.later].cumsum(axis=1, dtype=float)
        return np.asarray(total / np.arange(1, total.shape[1] + 1) * self._known)

    def changes(self, part: int) -> Floats:
        """A component's share of the close's move.

        Both ends are read from the later decomposition: the end points of two different ones do not connect.
        """
        tails = self.panel.inputs["components"]
        back = self.panel.bar_number[self.later] - self.panel.bar_number[self.rows]
        start = tails[self.later, part, -1 - np.minimum(back, tails.shape[2] - 1)]
        return np.asarray((tails[self.later, part, -1] - start) * self._known)

    def _restated(self, target: str, rows: Ints) -> Floats:
        quoted = self.panel.quoted
        return (
            quoted(target, self.later) * self._known * (quoted("factor", self.later) / quoted("factor", rows))
        )
