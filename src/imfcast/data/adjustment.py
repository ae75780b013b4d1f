"""From traded bars to sound prices and their factors, with a notice for all that was changed."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from imfcast.arrays import Days, Floats, Mask
from imfcast.data import actions
from imfcast.data.checks import CLOSE, Checked, check_prices
from imfcast.data.instrument import PRICES
from imfcast.data.quotes import Columns, Quotes
from imfcast.data.symbols import kind_of
from imfcast.errors import DataError, Notice


class HeldBackError(DataError):
    """A symbol's last bar cannot be believed. The bars before `day` may be sound."""

    def __init__(self, symbol: str, day: date, notice: Notice) -> None:
        super().__init__(symbol, day, notice)
        self.symbol, self.day, self.notice = symbol, day, notice

    def __str__(self) -> str:
        return self.notice.en


@dataclass(frozen=True)
class Adjusted:
    bars: Columns  # with `factor` and `bridged`
    unchecked: bool
    notices: tuple[Notice, ...]


@np.errstate(over="ignore", divide="ignore", invalid="ignore")  # a wild price may be of any size
def adjust(bars: Columns, quotes: Quotes, trusted: Collection[date]) -> Adjusted:
    """The data's own factors where the prices bear them out, and no move left that is impossible."""
    label, values, notices = quotes.label, dict(bars.values), []
    if quotes.factors is not None:
        values["factor"] = quotes.factors_on(bars.index)
    earlier = values["bridged"] > 0 if "bridged" in values else None  # these bars were read before
    prices = bars.prices
    if earlier is None and kind_of(quotes.symbol) == "index":
        values = {name: column for name, column in values.items() if name not in actions.COLUMNS}
    quoted = earlier is not None or quotes.quoted
    if not quoted and "factor" in values and actions.includes_factor(quotes.symbol, prices, values["factor"]):
        values, quoted = _as_quoted(values), True
        prices = Columns(bars.days, values).prices
        notices.append(
            Notice(
                f"{label}: the prices include their factor, so they were divided by it to give the quoted ones.",
                f"{label}：价格已含复权因子，已除以因子还原为实际报价。",
            )
        )
    found = actions.evidence(values, quoted=quoted)
    stated = found.steps
    if earlier is not None and not quotes.checked:
        stated = [np.where(steps == 1, np.nan, steps) for steps in stated]
    silent = np.isnan(np.fmax.reduce([np.full(len(bars), np.nan), *stated]))
    if quotes.adjusted or kind_of(quotes.symbol) == "index":
        stated, silent = [*stated, np.ones(len(bars))], np.zeros_like(silent)
    checked = check_prices(
        quotes.symbol, bars.days, prices, stated, inflated=quotes.adjusted, trusted=trusted, bridged=earlier
    )
    if checked.held_back:
        raise _held_back(quotes, bars.days, prices, checked)
    if checked.repaired.sum() > max(5, len(bars) / 2):
        raise DataError(
            f"{label}: the open, high or low is far from the close on most days. "
            "Check the column names, and that all four prices are adjusted alike."
        )
    factor = checked.steps.cumprod()
    if (
        earlier is not None
        and "factor" in values
        and np.allclose(own := values["factor"] / values["factor"][0], factor, 1e-9, 0)
    ):
        factor = own  # to the last bit
    values |= {name: checked.prices[:, at] for at, name in enumerate(PRICES) if name in values}
    values |= {"factor": factor, "bridged": checked.bridged.astype(float)}
    notices += _repair_notices(label, bars.days, checked)
    if earlier is None:
        notices += _evidence_notices(quotes, bars.days, found, silent)
    unchecked = not quotes.identified and bool(silent[1:].any())
    return Adjusted(Columns(bars.days, values)[checked.kept], unchecked, tuple(notices))


def _as_quoted(values: dict[str, Floats]) -> dict[str, Floats]:
    factor = values["factor"]
    given = np.flatnonzero(factor > 0)
    factor = factor[given[np.searchsorted(given, np.arange(len(factor)), side="right") - 1]]
    if "volume" in values and (values["volume"][: actions.FIRST_BARS] % 1 > 0).any():
        values = values | {"volume": values["volume"] * factor}  # shares come whole, so this was adjusted too
    return values | {name: values[name] / factor for name in (*PRICES, "pre_close") if name in values}


def _held_back(quotes: Quotes, days: Days, prices: Floats, checked: Checked) -> HeldBackError:
    day, close = days[-1].item(), prices[-1, CLOSE]
    before = prices[checked.kept, CLOSE][-1]
    notice = Notice(
        f"{quotes.label}: the last bar, of {day}, closes at {close:g} after {before:g}, which is no possible "
        f"move. Correct it or its factor, or if it is right, add {day} to data.trusted_dates.",
        f"{quotes.label}：最后一根K线（{day}）收于 {close:g}，前收盘为 {before:g}，涨跌幅不可能如此。"
        f"请更正该K线或复权因子；若数据无误，请将 {day} 加入 data.trusted_dates。",
    )
    return HeldBackError(quotes.symbol, day, notice)


def _listed(items: Collection[object]) -> str:
    shown = [str(item) for item in items]
    return ", ".join(shown if len(shown) <= 6 else ["…", *shown[-6:]])


def _evidence_notices(quotes: Quotes, days: Days, found: actions.Evidence, silent: Mask) -> Iterator[Notice]:
    label = quotes.label
    for column, ignored in found.ignored.items():
        if ignored.any():
            first, last = days[ignored][[0, -1]]
            silent = silent & ~ignored
            yield Notice(
                f"{label}: {column} claims a corporate action nearly every day from {first} to {last}, so it "
                "is ignored there. It is probably adjusted unlike the prices.",
                f"{label}：{first} 至 {last} 的 {column} 几乎每天都显示除权，可能与价格的复权方式不同，已忽略。",
            )
    if found.included.any():
        listed = _listed(days[found.included])
        yield Notice(
            f"{label}: the prices do not move with the factors on {listed}, so they count as adjusted already.",
            f"{label}：{listed} 复权因子变动时价格并未除权，故视为已复权，未再使用因子。",
        )
    missing = days[1:][silent[1:]]
    if len(missing) == len(days) - 1 and quotes.factors is None:
        if len(missing) and kind_of(quotes.symbol) == "stock":
            yield Notice(
                f"{label} has no adjustment factors: unless its prices are adjusted, dividends count as moves.",
                f"{label} 没有复权因子：若价格未复权，分红会被当作涨跌。",
            )
    elif len(missing):
        first, last = missing[[0, -1]]
        yield Notice(
            f"{label}: the adjustment factors do not cover {len(missing)} bar(s) from {first} to {last}. "
            "Dividends there count as price moves until the factors are brought up to date.",
            f"{label}：{first} 至 {last} 有 {len(missing)} 根K线缺少复权因子，其间的分红会被当作涨跌，"
            "请更新复权因子。",
        )


def _repair_notices(label: str, days: Days, checked: Checked) -> Iterator[Notice]:
    if listed := _listed(days[checked.overruled & checked.kept]):
        yield Notice(
            f"{label}: the adjustment stated for {listed} would make an impossible move, and is ignored.",
            f"{label}：{listed} 的复权数据会造成不可能的涨跌幅，已忽略。",
        )
    if listed := _listed(days[~checked.kept]):
        yield Notice(
            f"{label}: the bar of {listed} has an impossible price, and is left out.",
            f"{label}：{listed} 的K线价格不可能成立，已略过。",
        )
    if listed := _listed(days[checked.repaired]):
        yield Notice(
            f"{label}: an impossible open, high or low on {listed} is replaced from the bar's other prices.",
            f"{label}：{listed} 的开盘价、最高价或最低价不可能成立，已用当日其他价格代替。",
        )
    bridged = np.flatnonzero(checked.bridged[1:]) + 1
    if listed := _listed([f"{days[at]} ({1 / checked.steps[at] - 1:+.0%})" for at in bridged]):
        yield Notice(
            f"{label} opened beyond its price limit on {listed}: taken as a split, a merge or a change of "
            "unit, bridged, and left out of training and scoring.",
            f"{label} 在 {listed} 的开盘涨跌幅超过限制，视为除权、合并或单位变更并已衔接，当日不参与训练和评分。",
        )
