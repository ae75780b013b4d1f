"""Six weeks from a stand-in Tushare, checked against a record that is worked out here from the market's bars."""

import numpy as np
import pandas as pd
import pytest
from loopback.market import Market, split
from loopback.tushare import TushareServer

import imfcast
from imfcast.distribution.table import QUANTILE_COLUMNS
from operations.desk import CLOSED, DAYS, OUTCOME, A, B, at, bars_of, name_of, run_evening

EVENINGS = pd.bdate_range("2024-03-25", periods=30)  # Qingming and Labour Day fall among them
SUSPENDED = pd.bdate_range("2024-04-10", "2024-04-12")  # of B
SPLIT = pd.Timestamp("2024-04-17")  # of A, two for one
LATE = pd.Timestamp("2024-04-22")  # B's bar comes an hour late
OUTAGE = pd.Timestamp("2024-04-24")  # all evening, until after the next open
RETRAIN_EVERY = 20


def expected_record(bars):
    rows = []
    for symbol, own in bars.items():
        adjusted = own["close"] * own.get("factor", 1.0)
        for age, origin in enumerate(own.loc[EVENINGS[0] : EVENINGS[-1]].index):
            issued = at(origin, 20) if (symbol, origin) == (B, LATE) else at(origin)
            if origin == OUTAGE:
                issued = at(origin + pd.Timedelta(days=1), 10)
            for step, day in enumerate(DAYS[origin < DAYS][:2], 1):
                reference, arrived = own["close"][origin], day in own.index and day <= EVENINGS[-1]
                rows.append(
                    {
                        "symbol": symbol,
                        "origin": origin,
                        "step": step,
                        "date": day,
                        "reference": reference,
                        "actual": reference * adjusted[day] / adjusted[origin] if arrived else np.nan,
                        "issued": pd.Timestamp(issued).tz_convert("UTC"),
                        "version": f"{name_of(symbol)}/{1 + age // RETRAIN_EVERY}",
                        "live": (origin, step) != (OUTAGE, 1),
                    }
                )
    return pd.DataFrame(rows)


def test_thirty_evenings_leave_exactly_the_right_record(desk, inbox, monkeypatch):
    bars = {A: split(bars_of(A), SPLIT, 2), B: bars_of(B).drop(SUSPENDED)}
    market, first_issues, reports = Market(bars, holidays=CLOSED), [], []
    with TushareServer(market) as server:
        monkeypatch.setenv("TUSHARE_TOKEN", server.token)
        data = server.settings | {"source": "tushare", "retries": 0}
        settings = desk.settings(watchlist=[A, B], data=data, daily={"retrain_every": RETRAIN_EVERY})

        def run(now):
            evening = run_evening(settings, now)
            first_issues.append(evening.published)
            reports.extend(filter(None, [evening.report]))
            return evening

        for day in EVENINGS:
            market.published, server.down = day.date(), day == OUTAGE
            market.late = {B: DAYS[day > DAYS][-1].date()} if day == LATE else {}
            evening = run(at(day))
            assert list(evening.failures) == ([A, B] if day == OUTAGE else [])
            assert evening.late == ([B] if day == LATE or day in SUSPENDED else [])
            assert (evening.report is None) == (day not in DAYS or day == OUTAGE)
            if day in (LATE, OUTAGE):
                market.late, server.down = {}, False
                again = run(at(day, 20) if day == LATE else at(day + pd.Timedelta(days=1), 10))
                assert not again.worth_retrying
        assert run(at(EVENINGS[-1], 22)).published.empty

    record, expected = desk.record(), expected_record(bars)
    pd.testing.assert_frame_equal(record[expected.columns], expected, check_dtype=False, rtol=1e-9)
    as_issued = pd.concat(first_issues).sort_values(["symbol", "origin", "step"], ignore_index=True)
    pd.testing.assert_frame_equal(record.drop(columns=OUTCOME), as_issued.drop(columns=OUTCOME))

    # On the evening of a retraining, the forecast is the one that the Python API gives.
    retrained = record[record["version"] == f"{name_of(A)}/2"].head(2)
    direct = imfcast.forecast({A: bars[A]}, as_of=retrained["origin"].iloc[0], settings=settings)
    assert retrained[QUANTILE_COLUMNS].to_numpy() == pytest.approx(
        direct[QUANTILE_COLUMNS].to_numpy(), rel=1e-9
    )
    assert desk.aliases(name_of(A)) == desk.aliases(name_of(B)) == {"champion": 2}

    runs = desk.runs("imfcast-daily")
    assert len(runs) == len(reports) == len(list(desk.workspace.runs.glob("*/report.html")))
    scored = expected[expected["live"]].dropna()
    assert runs[0].data.metrics["rows.scored"] == len(scored)
    assert runs[0].data.metrics["symbols.too_few_to_judge"] == 2
    next_day = record.loc[scored.index].query("step == 1")
    inside = next_day["actual"].between(next_day["lo80"], next_day["hi80"]).groupby(next_day["symbol"]).mean()
    assert runs[0].data.metrics["live.close.step1.coverage80"] == pytest.approx(inside.median())

    failures = [message for message in inbox.messages if "FAILED" in message["title"]]
    assert len(failures) == 1
    assert len(inbox.messages) == len(reports) + 1
    for path in desk.workspace.root.rglob("*.*"):
        assert path.is_dir() or server.token.encode() not in path.read_bytes()
