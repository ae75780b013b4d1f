"""How a model or a ranking did on held-out days: the scores, a plain sentence, and the forecasts they reject."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from imfcast.distribution.table import COLUMNS, QUANTILE_COLUMNS
from imfcast.errors import Notice
from imfcast.evaluation.scores import EXTREMES, rival_for, score, tested
from imfcast.evaluation.significance import LEVEL, diebold_mariano
from imfcast.models.fitted import Fitted
from imfcast.models.model import TrainingSet
from imfcast.models.prices import BaselineModel
from imfcast.panel.returns import NEXT_OPEN
from imfcast.ranking.model import BASELINES
from imfcast.settings.recipe import Recipe

_TARGETS_ZH = {"close": "收盘价", "open": "开盘价", "high": "最高价", "low": "最低价"}
WHY_WITHHELD = Notice(
    "Withheld: on held-out days that step's band held far too few of them, or its centre did worse than no change.",
    "不予显示：在留出样本上，该步长的区间覆盖率明显不足，或其中值不如“价格不变”。",
)
_RIVALS = {
    "naive": Notice("the naive forecast (the last close)", "朴素预测（即最新收盘价）"),
    "range": Notice("the range baseline", " range 基准模型"),
}


def rivals_of(recipe: Recipe) -> list[str]:
    """The baselines that a model's skill is claimed against."""
    rivals = ["naive", "range"] if set(recipe.target) & set(EXTREMES) else ["naive"]
    return [*rivals, "regression"] if recipe.morning and recipe.extras else rivals


def held_out_scores(model: BaselineModel, data: TrainingSet, fitted: Fitted, label: str) -> pd.DataFrame:
    """The scores of the model and its rivals, with all that is calibrated refitted without that block."""
    recipe, learned, earlier = model.recipe, fitted.learned, data.until(data.stop_end)
    rows = data.after(max(data.stop_end, recipe.training.tuned_until or data.stop_end)).rows
    if not rows.size:
        return score(pd.DataFrame(columns=COLUMNS))
    projection, networks = (learned.projection, learned.networks) if learned else (None, {})
    refitted = model.combine(earlier, projection, networks)
    tables = [model.forecast(refitted, data.panel, np.intersect1d(rows, model.origins(data.panel)), label)]
    for name in (name for name in rivals_of(recipe) if name != label):
        rival = BaselineModel(recipe.model_copy(update={"model": name}))
        tables.append(rival.forecast(rival.combine(earlier, None, {}), data.panel, rows, name))
    return score(pd.concat([table[COLUMNS] for table in tables]))


def verdict(scores: pd.DataFrame, symbol: str, model: str, target: str) -> Notice:
    """From held-out scores: the next day's and the last step's error beside naive's, or for an extreme, range's."""
    chosen = scores[(scores.symbol == symbol) & (scores.model == model) & (scores.target == target)]
    if not (chosen.step == 1).any():
        return Notice(
            "There are no held-out days to judge this forecast by.", "没有可用于评估该预测的留出样本。"
        )
    first, last = (chosen[chosen.step == step].iloc[0] for step in (1, chosen.step.max()))
    rival = rival_for(target, model)
    ratio, outcome = _against(first, rival)
    en = (
        f"On {first['n']} days it never trained on or was selected on, its error for the next {target} was "
        f"{ratio:.3f} times that of {_RIVALS[rival].en}: {outcome.en}; "
        f"its 80% band held {first['coverage80']:.0%} of them."
    )
    zh = (
        f"在未参与训练和选择的 {first['n']} 个交易日里，次日{_TARGETS_ZH[target]}的误差是{_RIVALS[rival].zh}的 "
        f"{ratio:.3f} 倍：{outcome.zh}；80% 区间的实际覆盖率为 {first['coverage80']:.0%}。"
    )
    if (step := last["step"]) > 1:
        ratio, outcome = _against(last, rival)
        en += f" For day {step} it was {ratio:.3f} times: {outcome.en}; that band held {last['coverage80']:.0%}."
        zh += f"第 {step} 天的误差是其 {ratio:.3f} 倍：{outcome.zh}；区间覆盖率为 {last['coverage80']:.0%}。"
    return Notice(en, zh)


def _against(row: pd.Series, rival: str) -> tuple[float, Notice]:
    ratio, p = tested(row, rival)
    if not p < LEVEL:
        return ratio, Notice("no real difference", "没有显著差异")
    return ratio, Notice("really better", "显著更好") if ratio < 1 else Notice("really worse", "显著更差")


def rejected(scores: pd.DataFrame, model: str) -> tuple[str, ...]:
    """The steps whose band held far too few days, or whose centre was really worse than naive's.

    Far too few is under 65%, and 2.5 standard errors below 80%, with overlapping days counted once.
    """
    own = scores[scores["model"] == model]
    error = (0.8 * 0.2 * own["step"] / own["n"]) ** 0.5
    narrow = (own["coverage80"] < 0.65) & (own["coverage80"] < 0.8 - 2.5 * error)
    worse = (own["dm_p_adjusted"] < LEVEL) & (own["rmse_vs_naive"] > 1.05)
    return tuple(_names(own[narrow | worse]))


def rejected_rows(table: pd.DataFrame, steps: Collection[str]) -> list[bool]:
    """For each row of a forecast table, whether it is among these `rejected` steps."""
    return [name in steps for name in _names(table)]


def _names(rows: pd.DataFrame) -> list[str]:
    return [" ".join(map(str, key)) for key in zip(rows["symbol"], rows["target"], rows["step"], strict=True)]


def withholding(table: pd.DataFrame, rows: "pd.Series | list[bool]") -> pd.DataFrame:
    """The table as it is shown to a person: blank in these rows. Files and the record keep their numbers."""
    return table.assign(**{name: table[name].mask(rows) for name in (*QUANTILE_COLUMNS, "p_up")})


def trusted(table: pd.DataFrame, scores: pd.DataFrame, model: str) -> pd.DataFrame:
    return withholding(table, rejected_rows(table, rejected(scores, model)))


def ranking_verdict(daily: pd.DataFrame, model: str) -> tuple[Notice, bool]:
    """By the rank IC from the next open, for one day. It must beat luck, and then each baseline."""
    rows = daily[(daily["entry"] == NEXT_OPEN) & (daily["holding"] == 1)]
    days = rows.pivot(index="origin", columns="model", values="rank_ic").dropna()
    rivals = [name for name in BASELINES if name != model]
    p_luck = diebold_mariano(days[model].to_numpy(), np.zeros(len(days)))[1]
    if np.isnan(p_luck):
        return Notice(
            "Too few days have an outcome to judge the ranking.", "已有结果的交易日太少，无法评价排名。"
        ), False
    own, best = days[model].mean(), days[rivals].mean().idxmax()
    name, theirs = BASELINES[best], days[best].mean()
    p = max(diebold_mariano(days[model].to_numpy(), days[rival].to_numpy())[1] for rival in rivals)
    won = bool(own > max(theirs, 0) and max(p, p_luck) < LEVEL)
    if won:
        outcome = Notice("It is better by more than luck.", "差距显著。")
    elif own > 0 and p_luck < LEVEL:
        outcome = Notice(
            "It beats luck, but is not surely better than that rule.", "它优于随机，但未显著优于该规则。"
        )
    else:
        outcome = Notice("It is no better than luck.", "它并不优于随机排序。")
    return Notice(
        f"Over {len(days)} days, its rank IC from the next open was {own:.3f}; {name.en} had {theirs:.3f}. "
        + outcome.en,
        f"{len(days)} 个交易日里，自次日开盘起算的 Rank IC 为 {own:.3f}，{name.zh}为 {theirs:.3f}。{outcome.zh}",
    ), won
