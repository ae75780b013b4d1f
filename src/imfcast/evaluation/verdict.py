"""One plain sentence on how a model did."""

import pandas as pd

from imfcast.evaluation.scores import EXTREMES
from imfcast.evaluation.significance import LEVEL
from imfcast.notice import Notice

_TARGETS_ZH = {"close": "收盘价", "open": "开盘价", "high": "最高价", "low": "最低价"}
_RIVALS = {
    "naive": Notice("the naive forecast (the last close)", "朴素预测（即最新收盘价）"),
    "range": Notice("the range baseline", " range 基准模型"),
}


def verdict(scores: pd.DataFrame, symbol: str, model: str, target: str) -> Notice:
    """From held-out scores: the next day's error beside naive's, or for a high or a low beside range's."""
    chosen = scores[(scores.symbol == symbol) & (scores.model == model) & (scores.target == target)]
    if not (chosen.step == 1).any():
        return Notice(
            "There are no held-out days to judge this forecast by.", "没有可用于评估该预测的留出样本。"
        )
    row = chosen[chosen.step == 1].iloc[0]
    rival = "range" if target in EXTREMES and model not in ("naive", "range") else "naive"
    ratio, p_value = (
        row[f"rmse_vs_{rival}"],
        row["dm_p_range_adjusted" if rival == "range" else "dm_p_adjusted"],
    )
    if p_value < LEVEL:
        outcome = Notice("really better", "显著更好") if ratio < 1 else Notice("really worse", "显著更差")
    else:
        outcome = Notice("no real difference", "没有显著差异")
    return Notice(
        f"On {row['n']} days it never trained on or was selected on, its error for the next {target} was "
        f"{ratio:.3f} times that of {_RIVALS[rival].en}: {outcome.en}; "
        f"its 80% band held {row['coverage80']:.0%} of them.",
        f"在未参与训练和选择的 {row['n']} 个交易日里，次日{_TARGETS_ZH[target]}的误差是{_RIVALS[rival].zh}的 "
        f"{ratio:.3f} 倍：{outcome.zh}；80% 区间的实际覆盖率为 {row['coverage80']:.0%}。",
    )
