"""A market's ranking: tonight's, or every evening's through the past."""

from prefect import flow

from imfcast.pipeline.ranking import joined, listed
from imfcast.results import Ranking, RankingBacktest, Saved
from imfcast.runs.market import read_market
from imfcast.runs.ranking import described, evaluate, fit_tonight, stage_tables
from imfcast.settings.run import Settings
from imfcast.tasks.context import FLOW_OPTIONS, start_run
from imfcast.tasks.saving import save_ranking, save_ranking_backtest


@flow(name="imfcast-rank", **FLOW_OPTIONS)
def rank(settings: Settings) -> tuple[Ranking, Saved]:
    """Put an index's members in order, by how they are expected to do against each other."""
    with start_run("rank", settings) as run:
        market = read_market(run)
        fit = fit_tonight(run.runner, market, settings)
        table = joined([listed(fit.table.result(), fit.fold)], market)
        result = described(market, fit.fitted.result(), table, None if settings.as_of else run.now)
        return result, save_ranking(run, result, stage_tables(fit))


@flow(name="imfcast-backtest-universe", **FLOW_OPTIONS)
def backtest_universe(settings: Settings) -> tuple[RankingBacktest, Saved]:
    """Rank an index's members on every evening of the past, score the lists, and trade them."""
    with start_run("backtest", settings) as run:
        result = evaluate(run.runner, read_market(run), settings)
        return result, save_ranking_backtest(run, result)
