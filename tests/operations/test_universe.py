"""The evening's ranking: its champion, its lists in the record, and their live scores."""

import json

import mlflow.pyfunc
import pandas as pd
import pytest
from loopback.market import walk
from markets import write_market

import imfcast
from imfcast.cli.views import say_history
from imfcast.reports.track_record import history_page
from operations.desk import DAYS, FIRST, A, at, history_at, run_evening, run_plainly

STOCKS = {
    f"{600000 + number}.SH": walk(DAYS, seed=600000 + number).assign(factor=1.0) for number in range(10)
}
NAME = "members.ranking.trees"


def until(day):
    return {symbol: bars.iloc[: day + 1] for symbol, bars in STOCKS.items()}


def settings_for(desk, bars, model="trees", **changes):
    paths = write_market(desk.root, bars)
    return desk.settings(
        model="range",
        bars=str(paths[0]),
        universe=str(paths[1]),
        ranking={"model": model, "trees": 12},
        **changes,
    )


def test_a_champion_ranks_each_evening_and_its_lists_are_scored_as_outcomes_arrive(plain_desk, inbox, capsys):
    desk, trained = plain_desk, {}
    for day in range(FIRST, FIRST + 5):
        desk.export(day, A)
        settings = settings_for(desk, until(day), daily={"retrain_every": 4})
        evening, _ = run_plainly(settings, at(day) if day != FIRST + 1 else at(day + 1, 10))
        assert (evening.failures, evening.listed) == ({}, 10)
        trained |= {
            version: reason for version, reason in evening.trained.items() if version.startswith(NAME)
        }
    assert trained == {f"{NAME}/1": "there is no champion yet", f"{NAME}/2": "the champion is 4 bars old"}
    assert not run_plainly(settings, at(day, 21))[0].has_news

    record, market = desk.track_record, imfcast.read_market(settings.bars, settings.universe)
    assert record.select("SELECT live FROM lists")["live"].tolist() == [True, False, True, True, True]
    direct = imfcast.rank(market, settings={"ranking": {"model": "trees", "trees": 12}})
    history = history_at(record, at(day, 21))
    assert history.digest.listed.table["score"].tolist() == pytest.approx(direct["score"].tolist())
    place = direct.set_index("symbol")["rank"][A]
    assert history.digest.lines[0].rank.rank == place
    assert f"rank {place}" in inbox.messages[-1]["message"]

    # The lists of the first and third evenings were live, and have had a day from the next open.
    ranks = record.select("SELECT origin, symbol, score FROM ranks JOIN lists ON list = id")
    opens = pd.DataFrame({symbol: bars["open"] for symbol, bars in STOCKS.items()})
    gains = opens.shift(-2) / opens.shift(-1) - 1
    scores = ranks.pivot(index="origin", columns="symbol", values="score")
    right = scores.corrwith(gains, axis=1)[DAYS[[FIRST, FIRST + 2]]].mean()
    found = history.list_scores.set_index(["model", "entry", "holding"])
    assert found.loc[("trees", "next open", 1), ["days", "ic"]].tolist() == pytest.approx([2, right])
    assert found.loc[("low-volatility", "next open", 1), "days"] == 2
    say_history(history)
    assert f"{right:+.3f}" in capsys.readouterr().out
    assert f"{right:+.3f}" in history_page(history, "zh")

    model = mlflow.pyfunc.load_model(desk.client.get_model_version_by_alias(NAME, "champion").source)
    served = model.predict(pd.concat(bars.assign(symbol=s) for s, bars in until(day).items()).reset_index())
    assert served["symbol"].tolist() == direct["symbol"].tolist()
    json.dumps(model.predict(model.input_example).to_dict("records"), default=str, allow_nan=False)

    corrected = until(day)
    corrected[A] = corrected[A].assign(
        open=corrected[A]["open"].mask(lambda s: s.index == DAYS[FIRST + 2], corrected[A]["high"])
    )
    run_plainly(settings_for(desk, corrected), at(day, 22))
    assert "IC, next open" in set(record.replaced_outcomes()["target"])


def test_a_day_whose_bars_are_still_arriving_is_not_ranked_and_an_old_list_is_flagged(plain_desk):
    partial = until(FIRST) | {A: STOCKS[A].iloc[: FIRST + 2]}
    settings = settings_for(plain_desk, partial, "low-volatility", watchlist=[])
    evening, again = run_plainly(settings, at(FIRST + 1))
    assert (evening.late, again) == (["members"], at(FIRST + 1, 20))
    assert evening.digest.listed is None
    assert f"its last list is of {DAYS[FIRST]:%Y-%m-%d}" in evening.digest.attention[0].en


def test_a_universe_alone_gets_its_report_and_its_failure_spares_the_watchlist(desk):
    evening = run_evening(settings_for(desk, until(FIRST), "low-volatility", watchlist=[]), at(FIRST))
    assert (evening.failures, evening.summary) == ({}, "Ranked 10 stocks.")
    assert len(pd.read_csv(evening.report.parent / "ranking.csv")) == 10
    desk.export(FIRST, A)
    settings = settings_for(desk, until(FIRST))
    (desk.root / "bars.parquet").write_text("damaged")
    evening = run_evening(settings, at(FIRST))
    assert (list(evening.failures), len(evening.published)) == (["The ranking"], 2)
