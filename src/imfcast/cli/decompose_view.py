"""A decomposition in the terminal."""

from imfcast.cli.terminal import grid, number, say
from imfcast.evaluation.mode_study import Study


def say_study(study: Study) -> None:
    series, days, revisions = study.series, study.close.index, study.revisions
    title = " ".join(filter(None, [series.symbol, series.name]))
    say(f"\n{title}: ICEEMDAN of the close, {days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}, {len(days)} days")
    lines = [
        [row.Index, number(row.period, ".1f"), number(row.variance_share, ".2%")]
        for row in study.summary.itertuples()
    ]
    say(f"\n{grid(['component', 'period (days)', 'variance share'], lines)}")
    say("\nThese looked ahead: each value depends on the days after it, so they are no input for a backtest.")
    say(
        f"\nForecasts decompose the last {revisions.window} days anew each day. "
        "Relative to its swing, a latest value is then revised by:"
    )
    header = ["component", *(f"after {lag} day{'s' * (lag > 1)}" for lag in revisions.sizes)]
    lines = [[part, *(number(size, ".0%") for size in sizes)] for part, sizes in revisions.sizes.iterrows()]
    say(f"\n{grid(header, lines)}\n")
