"""The message that an evening sends, and sending it through apprise."""

import logging
import os

import pandas as pd

from imfcast.errors import ServiceError, SettingsError

VARIABLE = "IMFCAST_NOTIFY"
_MAX_LINES = 60  # chat services refuse messages of more than a few thousand characters


def message(rows: pd.DataFrame, failure: str, project: str | None, chinese: bool) -> tuple[str, str]:
    """The title and the plain text for these newly published rows: each one's first and last step."""
    count, prefix = rows["symbol"].nunique(), f"imfcast {project}" if project else "imfcast"
    outcomes = [f"{count} 个代码的新预测" if chinese else f"new forecasts for {count} symbol(s)"] * bool(
        count
    )
    outcomes += ["运行失败" if chinese else "FAILED"] * bool(failure)
    last = rows.groupby(["symbol", "model", "target", "origin"])["step"].transform("max")
    lines = [
        f"{row.symbol} {row.target} {row.date:%Y-%m-%d}: {row.forecast:.2f} "
        f"({row.forecast / row.reference - 1:+z.2%}), 80%: {row.lo80:.2f} - {row.hi80:.2f}"
        + ("" if row.live else "（已过开盘）" if chinese else " (after the open)")
        for row in rows[(rows["step"] == 1) | (rows["step"] == last)].itertuples()
    ]
    lines = [*failure.splitlines(), *lines]
    if len(lines) > _MAX_LINES:
        rest = len(lines) - _MAX_LINES
        lines[_MAX_LINES:] = [
            f"另有 {rest} 行，见报告。" if chinese else f"The report has {rest} more lines."
        ]
    return f"{prefix}: {', '.join(outcomes)}", "\n".join(lines)


def send(title: str, text: str) -> None:
    """To each of the URLs in IMFCAST_NOTIFY. They hold passwords, so no error or log line repeats them."""
    urls = os.environ.get(VARIABLE, "").split()
    if not urls:
        return
    import apprise

    logging.getLogger("apprise").disabled = True
    services = apprise.Apprise()
    unknown = [position for position, url in enumerate(urls, 1) if not services.add(url)]
    delivered = not len(services) or services.notify(text, title, body_format=apprise.NotifyFormat.TEXT)
    if unknown:
        raise SettingsError(
            f"URL {unknown[0]} in {VARIABLE} is not one that apprise knows. See docs/daily.md."
        )
    if not delivered:
        raise ServiceError(
            f"A service in {VARIABLE} did not take the message. Try its URL with `apprise -vv`."
        )
