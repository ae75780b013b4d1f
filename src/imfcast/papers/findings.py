"""The papers' claims, beside what was found."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from imfcast.errors import Notice
from imfcast.evaluation.scores import direction_scores, point_scores
from imfcast.papers.catalogue import LEAK_FREE, OWN_LAGS, Paper
from imfcast.papers.whole_sample import WholeSample

CASE = ["series", "split", "model", "looked_ahead"]


@dataclass(frozen=True)
class Claim:
    claim: Notice
    found: Notice
    holds: bool


def paper_scores(predictions: pd.DataFrame) -> pd.DataFrame:
    """For each case, the mean over seeds of the papers' four metrics, of RMSE over naive's, and of the hit rate."""
    records = []
    for (*case, seed), rows in predictions.groupby([*CASE, "seed"], sort=False):
        forecast, actual, reference = (rows[name].to_numpy() for name in ("forecast", "actual", "reference"))
        scores = point_scores(forecast, actual)
        scores["rmse_vs_naive"] = scores["rmse"] / point_scores(reference, actual)["rmse"]
        direction = direction_scores(forecast, actual, reference)
        scores |= {name: direction[name] for name in ("hit_rate", "calls")}
        records.append(dict(zip(CASE, case, strict=True)) | {"seed": seed} | scores)
    groups = pd.DataFrame(records).groupby(CASE, sort=False)
    means = groups.mean().drop(columns="seed")
    return means.assign(rmse_sd=groups["rmse"].std(), seeds=groups.size()).reset_index()


def claims(paper: Paper, whole: WholeSample, scores: pd.DataFrame) -> list[Claim]:
    found = list(_structure(paper, whole))
    for split, rows in scores[scores["series"] == "real"].groupby("split", sort=False):
        rmse = rows.set_index("model")["rmse"]
        models = [paper.name, *paper.rivals]
        ranking = " < ".join(f"{model} {rmse[model]:.2f}" for model in rmse[models].sort_values().index)
        beside = f"naive {rmse['naive']:.2f}, {LEAK_FREE}{rmse[LEAK_FREE + paper.name]:.2f}"
        beside_zh = f"朴素预测 {rmse['naive']:.2f}，无泄漏版本 {rmse[LEAK_FREE + paper.name]:.2f}"
        result = Notice(f"RMSE {ranking}; {beside}.", f"RMSE：{ranking}；{beside_zh}。")
        if paper.decomposes:
            order = " < ".join(models)
            claim = Notice(
                f"The errors rank {order} ({split}).", f"误差排序为 {order}（训练集占 {str(split)[:3]}）。"
            )
            found.append(Claim(claim, result, rmse[models].is_monotonic_increasing))
        else:
            claim = Notice(
                f"{paper.name} has the least error of the three.", f"三个模型中 {paper.name} 的误差最小。"
            )
            found.append(Claim(claim, result, rmse[models].idxmin() == paper.name))
    return found


def _structure(paper: Paper, whole: WholeSample) -> Iterator[Claim]:
    columns, count = whole.features.shape[1], paper.components
    needed, share = int((whole.explained.cumsum() < 0.95).sum()) + 1, whole.explained[:count].sum()
    yield Claim(
        Notice(
            f"{count} principal components hold 95% of the variance of {columns} features.",
            f"{count} 个主成分解释了 {columns} 个特征 95% 的方差。",
        ),
        Notice(
            f"They hold {share:.1%}; it takes {needed}.",
            f"它们解释了 {share:.1%}；达到 95% 需要 {needed} 个。",
        ),
        bool(share >= 0.95),
    )
    if paper.decomposes:
        imfs = len(whole.modes) - 1
        yield Claim(
            Notice("ICEEMDAN gives 7 IMFs and a residue.", "ICEEMDAN 分解得到 7 个 IMF 和 1 个残差项。"),
            Notice(f"It gives {imfs} and a residue.", f"得到 {imfs} 个 IMF 和 1 个残差项。"),
            imfs == 7,
        )


def leak_notices(paper: Paper, scores: pd.DataFrame) -> list[Notice]:
    """What the look-ahead is worth, measured where no skill is possible."""
    notices = []
    for split, rows in scores[scores["series"] == "shuffled"].groupby("split", sort=False):
        leaky, honest = (rows.set_index("model").loc[name] for name in (OWN_LAGS, LEAK_FREE + paper.name))
        notices.append(
            Notice(
                f"On shuffled returns ({split}), where any skill is false, whole-series components with their own "
                f"lags have {leaky.rmse_vs_naive:.2f} of naive's RMSE and call {leaky.hit_rate:.0%} of directions; "
                f"without the look-ahead it is {honest.rmse_vs_naive:.2f}.",
                f"在打乱收益率的序列上（训练集占 {str(split)[:3]}），任何预测能力都是假象："
                f"整段分解并使用自身滞后值的模型，RMSE 为朴素预测的 {leaky.rmse_vs_naive:.2f} 倍，"
                f"方向命中率 {leaky.hit_rate:.0%}；不使用未来数据时为 {honest.rmse_vs_naive:.2f} 倍。",
            )
        )
    return notices
