"""Rows of the forecast table, as the reports show them."""

import math
from typing import Any

import pandas as pd

from imfcast.errors import Notice
from imfcast.evaluation.verdict import WHY_WITHHELD
from imfcast.reports import terms
from imfcast.reports.blocks import Cell, Column, Table, change, figure, price_form, span
from imfcast.reports.terms import phrase

Row = Any  # one of `itertuples`
WITHHELD = Cell(Notice("withheld", "不予显示"), math.nan, "faint")
ESTIMATED = Notice(
    "* An estimated date: the exchange's calendar is not known that far.",
    "* 估计日期：交易所尚未公布该时段的日历。",
)
_SKEWED = Notice(
    "The chance is read from the intervals, which are skewed, so it can lean the other way from a small change.",
    "概率由区间推算，而区间并不对称，因此涨跌幅很小时，两者的方向可能不一致。",
)


def by_target(table: pd.DataFrame) -> dict[str, list[Row]]:
    """The close comes first, as the target that a page leads with."""
    rows: dict[str, list[Row]] = {}
    for row in table.itertuples(index=False):
        rows.setdefault(row.target, []).append(row)
    return dict(sorted(rows.items(), key=lambda item: item[0] != "close"))


def day_of(row: Row) -> str:
    return f"{row.date:%Y-%m-%d}{'*' * row.date_estimated}"


def change_of(row: Row) -> Cell:
    return change(row.forecast / row.reference - 1)


def interval_of(row: Row) -> Cell:
    """The 80% interval as changes, which can be compared among symbols."""
    return span(row.lo80 / row.reference - 1, row.hi80 / row.reference - 1, "+.1%")


def steps_table(rows: list[Row]) -> Table:
    """One target from one origin."""
    form = price_form(rows[0].reference)
    notes = [ESTIMATED] * any(row.date_estimated for row in rows)
    notes += [_SKEWED] * any((row.forecast - row.reference) * (row.p_up - 0.5) < 0 for row in rows)
    notes += [WHY_WITHHELD] * any(math.isnan(row.forecast) for row in rows)
    target = rows[0].target
    columns: list[Column] = [
        (terms.DATE, map(day_of, rows)),
        (
            terms.target_title(target),
            [figure(row.forecast, form) if row.forecast > 0 else WITHHELD for row in rows],
        ),
        (terms.CHANGE, map(change_of, rows)),
        (terms.interval(80), [span(row.lo80, row.hi80, form) for row in rows]),
        (terms.interval(95), [span(row.lo95, row.hi95, form) for row in rows]),
        (
            terms.CHANCE_UP if target == "close" else terms.CHANCE_ABOVE,
            [figure(row.p_up, ".0%") for row in rows],
        ),
    ]
    return Table.of(columns, caption=phrase(*notes) if notes else "")
