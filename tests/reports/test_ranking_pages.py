from dataclasses import replace

import pytest
from markets import market_from, stocks

from imfcast.evaluation.verdict import ranking_verdict
from imfcast.pipeline.ranking import joined, listed
from imfcast.pipeline.runner import Runner
from imfcast.reports.ranking import ranking_backtest_page, ranking_page
from imfcast.runs.ranking import described, evaluate, fit_tonight
from imfcast.settings.loading import load_settings

HOSTILE = "<img src=x onerror=alert(1)>"
SETTINGS = load_settings(
    {"ranking": {"model": "trees+low-volatility", "trees": 30}, "backtest": {"test_start": "2021-10-01"}}
)


@pytest.fixture(scope="module")
def market():
    return replace(market_from(stocks(35, 280, momentum=0.4)), names={"600001.SH": HOSTILE})


@pytest.fixture(scope="module")
def backtest(market):
    with Runner(1) as runner:
        return evaluate(runner, market, SETTINGS)


@pytest.mark.parametrize(("language", "baseline"), [("en", "lowest volatility first"), ("zh", "低波动优先")])
def test_both_pages_show_the_model_beside_the_baselines(market, backtest, visit, language, baseline):
    with Runner(1) as runner:
        fit = fit_tonight(runner, market, SETTINGS)
        tonight = described(
            market, fit.fitted.result(), joined([listed(fit.table.result(), fit.fold)], market)
        )
    page = visit(ranking_page(tonight, language))
    assert page.locator("tbody tr").first.inner_text().split()[:2] == ["1", tonight.table["symbol"][0]]
    assert HOSTILE in page.text_content("body") and baseline in page.inner_text("body")
    text = visit(ranking_backtest_page(backtest, language)).inner_text("body")
    assert f"{backtest.scores['ic'][0]:+.3f} ± {backtest.scores['ic_error'][0]:.3f}" in text
    assert f"{backtest.performance['excess'][0]:+.1%}" in text and baseline in text and "nan" not in text


def test_skill_is_claimed_only_where_it_beats_luck_and_each_baseline(backtest):
    daily = backtest.daily.query("entry == 'qlib'").assign(entry="next open")  # where the signal was planted
    own = daily["model"] == backtest.leader
    assert ranking_verdict(daily, backtest.leader)[1]
    daily.loc[daily["model"] == "low-volatility", "rank_ic"] = daily["rank_ic"][own].to_numpy() + 0.001
    verdict, won = ranking_verdict(daily, backtest.leader)
    assert not won and "not surely better" in verdict.en
    daily.loc[own, "rank_ic"] *= -1
    assert "no better than luck" in ranking_verdict(daily, backtest.leader)[0].en
    assert "Too few days" in ranking_verdict(daily[daily["origin"] < "2021-10-08"], backtest.leader)[0].en
