"""How a forecast came about: each component's contribution, the decomposition and the PCA."""

import numpy as np

from imfcast.errors import Notice
from imfcast.models.fitted import Learned
from imfcast.models.projection import Projection
from imfcast.reports import terms
from imfcast.reports.blocks import Block, Cell, Paragraph, Section, Table, change, figure
from imfcast.reports.components import modes_chart, variance_chart
from imfcast.reports.terms import Text
from imfcast.results import Forecast

_BASELINES = {
    "naive": Notice("It forecasts the last close.", "它以最新收盘价作为预测值。"),
    "range": Notice(
        "It forecasts the last close plus the target's usual offset, with intervals from the recent daily ranges.",
        "它以最新收盘价加上预测目标的平均偏移作为预测值，并根据近期的日内振幅给出区间。",
    ),
    "regression": Notice(
        "It is the range baseline plus a ridge regression on the extra inputs.",
        "它在 range 基准模型之上，加入对附加输入的岭回归。",
    ),
    "garch": Notice("Its intervals come from a GARCH volatility model.", "它的区间来自 GARCH 波动率模型。"),
    "arima": Notice("It extrapolates the recent returns with ARIMA.", "它用 ARIMA 模型外推近期收益率。"),
}


def explanation(found: Forecast) -> list[Block]:
    learned, title = found.model.learned, Notice("Where the forecast comes from", "预测从何而来")
    if learned is None:
        name = found.model.recipe.model
        plain = Notice(
            f"{name} is a baseline: it has no networks, components or PCA. {_BASELINES[name].en}",
            f"{name} 是基准模型，不含神经网络、分量和主成分分析。{_BASELINES[name].zh}",
        )
        return [Section(title, [Paragraph(plain)])]
    blocks: list[Block] = [Section(title, _contributions(found, learned))]
    if len(found.components):
        blocks.append(_decomposition(found))
    if learned.projection.kept:
        blocks.append(_pca(learned.projection))
    return blocks


def _contributions(found: Forecast, learned: Learned) -> list[Block]:
    if not learned.weights["close"].any():
        unused = Notice(
            "Each component has a network that forecasts its change, and their sum counts by a weight from 0 to 1 "
            "that it must earn on validation days. Here the weight is 0 for every day ahead, so every component "
            "contributes nothing and the close is forecast to stay where it is. That is the usual result for a "
            "liquid market, not a fault. The intervals come from a separate forecast of volatility.",
            "每个分量由一个神经网络预测其变化，各分量之和再乘以一个 0 到 1 之间的权重，权重取决于它在验证集上的表现。"
            "本次各步长的权重均为 0，因此各分量的贡献都是零，收盘价的预测值就是最新收盘价。"
            "这在流动性好的市场上很常见，并非故障。区间来自单独的波动率预测。",
        )
        others = [row for target, row in _weights(learned).items() if target != "close"]
        return [Paragraph(unused), *([Table(_header(found, ""), others)] if others else [])]
    shares = found.contributions
    rows: list[list[Cell | Text]] = [
        [terms.part_name(part), *(change(value, 3) for value in values)] for part, values in shares.items()
    ]
    rows.append(
        [Notice("Sum", "合计"), *(change(value, 3) for value in np.sum(list(shares.values()), axis=0))]
    )
    table = Table(
        _header(found, terms.COMPONENT),
        [*rows, *_weights(learned).values()],
        Notice("Each component's contribution to the close", "各分量对收盘价预测的贡献"),
        Notice(
            "Log returns from the last close, after the weight. The weight is how much of the networks' forecast "
            "is used: 0 where they showed no skill on validation days, 1 for all of it.",
            "表中为相对最新收盘价的对数收益率，已乘以权重。权重表示采纳神经网络预测的比例："
            "在验证集上没有预测能力时为 0，全部采纳时为 1。",
        ),
    )
    return [table]


def _header(found: Forecast, first: Text) -> list[Text]:
    return [first, *map(terms.day_ahead, range(1, found.model.recipe.horizon + 1))]


def _weights(learned: Learned) -> dict[str, list[Cell | Text]]:
    return {
        target: [
            Notice(f"Weight, {target}", f"权重（{terms.TARGETS[target].zh}）"),
            *(figure(weight, ".2f") for weight in weights),
        ]
        for target, weights in learned.weights.items()
    }


def _decomposition(found: Forecast) -> Section:
    method, days = str(found.model.recipe.architecture.method).upper(), len(found.components)
    chart = modes_chart(
        found.components,
        Notice(f"{method} of the last {days} days", f"最近 {days} 个交易日的 {method} 分解"),
        Notice(
            "From the fastest swing to the trend. They add up to the log price less the last close's, and use "
            "nothing later than the last bar.",
            "自上而下，从最快的波动到趋势。各分量之和等于对数价格减去最新收盘价的对数，未使用最后一根K线之后的任何数据。",
        ),
        "+.2%",
    )
    return Section(Notice("The price, taken apart", "价格的分解"), [chart])


def _pca(projection: Projection) -> Section:
    count, kept = len(projection.explained), projection.kept
    whitened = projection.loadings[:count, :kept]
    loadings = whitened / np.linalg.norm(whitened, axis=0)
    strongest = np.abs(loadings).max()
    table = Table(
        [Notice("Indicator", "指标"), *(f"PC{k}" for k in range(1, kept + 1))],
        [
            [name, *(Cell(f"{value:z.2f}", heat=value / strongest) for value in row)]
            for name, row in zip(projection.columns, loadings, strict=False)  # the extras bypass the PCA
        ],
        Notice("Loadings", "主成分载荷"),
        Notice(
            "Each standardised indicator's weight in each principal component, fitted on training days alone.",
            "各标准化指标在每个主成分中的权重，仅用训练集拟合。",
        ),
    )
    title = Notice("The indicators, condensed by PCA", "技术指标的主成分分析")
    return Section(title, [variance_chart(projection.explained, kept), table])
