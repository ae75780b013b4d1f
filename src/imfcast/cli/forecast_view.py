"""A forecast in the terminal."""

from imfcast.cli.terminal import grid, say, say_notices
from imfcast.evaluation.verdict import WHY_WITHHELD, trusted
from imfcast.results import Forecast


def say_forecast(found: Forecast) -> None:
    series, table = found.series, trusted(found.table, found.scores, found.label)
    reference, origin = table["reference"].iloc[0], table["origin"].iloc[0]
    digits = 2 if reference >= 10 else 3 if reference >= 0.1 else 6
    title = " ".join(filter(None, [series.symbol, series.name]))
    whence = f"source: {series.source}; model: {found.label}"
    say(f"\n{title}: closed at {reference:.{digits}f} on {origin:%Y-%m-%d} ({whence})")
    for (target, rows), verdict in zip(table.groupby("target", sort=False), found.verdicts, strict=True):
        lines = [
            [
                f"{row.date:%Y-%m-%d}{'*' * row.date_estimated}",
                f"{row.forecast:.{digits}f}",
                f"{row.forecast / reference - 1:+z.2%}",
                f"{row.lo80:.{digits}f} - {row.hi80:.{digits}f}",
                f"{row.lo95:.{digits}f} - {row.hi95:.{digits}f}",
                f"{row.p_up:.0%}",
            ]
            if row.forecast > 0
            else [f"{row.date:%Y-%m-%d}{'*' * row.date_estimated}", "withheld", *"----"]
            for row in rows.itertuples()
        ]
        header = ["date", str(target), "change", "80% interval", "95% interval", "p_up"]
        if found.model.learned:
            header.append("weight")
            for line, weight in zip(lines, found.model.learned.weights[str(target)], strict=True):
                line.append(f"{weight:.2f}")
        say(f"\n{grid(header, lines)}\n\n{verdict.en}")
    if found.model.learned:
        say(
            "The weight is how much of the networks' forecast is used: 0 where they showed no skill, 1 for all."
        )
    if table["forecast"].isna().any():
        say(WHY_WITHHELD.en)
    if table["date_estimated"].any():
        say("* An estimated date: the exchange's calendar is not known that far.")
    say_notices(series.notices)
