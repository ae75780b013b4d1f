"""Sending to the services in IMFCAST_NOTIFY: an evening's message, or the alarm for one that fails as a whole."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from imfcast.errors import ImfcastError, ServiceError, SettingsError
from imfcast.operations.evening import EveningError
from imfcast.operations.status import explained
from imfcast.workspace.files import disk_failure
from imfcast.workspace.home import workspace_root

if TYPE_CHECKING:
    from apprise import NotifyBase

VARIABLE = "IMFCAST_NOTIFY"
SMALLEST_LIMIT = 2048  # bytes, WeCom's
_MOST_PARTS = 5  # WeCom and DingTalk take 20 messages a minute
_MORE = "... imfcast history"
_SENT = "Any services in IMFCAST_NOTIFY were told of this."


def send(title: str, text: str) -> None:
    """To each of the URLs in IMFCAST_NOTIFY. They hold passwords, so no error or log line repeats them."""
    urls = os.environ.get(VARIABLE, "").split()
    if not urls:
        return
    import apprise

    logging.getLogger("apprise").disabled = True
    errors: list[ImfcastError] = []
    for position, url in enumerate(urls, 1):
        service, which = apprise.Apprise.instantiate(url), f"URL {position} in {VARIABLE}"
        if service is None:
            errors.append(SettingsError(f"{which} is not one that apprise knows. See docs/daily.md."))
        elif refusal := _deliver(service, title, text):
            errors.append(ServiceError(f"{which} did not take the message: {refusal}."))
    if errors:
        raise errors[0]


def in_parts(title: str, text: str, limit: int) -> list[tuple[str, str]]:
    """Whole lines, in messages whose title, line break and text take at most `limit` bytes of UTF-8 together."""
    title = _cut(title, limit // 4)
    room = limit - len(f"{title} (9/9)\r\n".encode())
    parts = [""]
    for line in (_cut(line, room) for line in text.splitlines()):
        joined = f"{parts[-1]}\n{line}" if parts[-1] else line
        if len(joined.encode()) <= room:
            parts[-1] = joined
        else:
            parts.append(line)
    if len(parts) == 1:
        return [(title, parts[0] or title)]
    if len(parts) > _MOST_PARTS:
        kept = _cut(parts[_MOST_PARTS - 1], room - len(_MORE) - 1).rpartition("\n")[0]
        parts[_MOST_PARTS - 1 :] = [f"{kept}\n{_MORE}".lstrip()]
    return [(f"{title} ({number}/{len(parts)})", part) for number, part in enumerate(parts, 1)]


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def _deliver(service: "NotifyBase", title: str, text: str) -> str | None:
    """Why the service did not take all of it. apprise's limits count characters, and the services' count bytes."""
    from apprise import Apprise, NotifyFormat

    for part in in_parts(title, text, service.body_maxlen):
        if service.secure_protocol in ("wecombot", "dingtalk"):
            if refusal := _post_to_bot(service, "\n".join(part)):
                return refusal
        elif not Apprise(service).notify(part[1], part[0], body_format=NotifyFormat.TEXT):
            return "try it with `apprise -vv`"
    return None


def _post_to_bot(bot: Any, text: str) -> str | None:
    """WeCom and DingTalk refuse with HTTP 200 and an `errcode`, which apprise does not read."""
    message: dict[str, Any] = {"msgtype": "text", "text": {"content": text}}
    if bot.secure_protocol == "wecombot":
        url = bot.api_url
    else:
        url = bot.notify_url.format(token=bot.token)
        message["at"] = {"atMobiles": bot.targets}
        if bot.secret:
            url += "&timestamp={}&sign={}".format(*bot.get_signature())
    import requests

    try:
        answer = requests.post(url, json=message, timeout=bot.request_timeout, verify=bot.verify_certificate)
        answer.raise_for_status()
        code = int(answer.json()["errcode"])
    except (requests.RequestException, ValueError, KeyError, TypeError) as error:
        # Its text would hold the URL.
        return f"{bot.service_name} failed with {type(error).__name__}"
    return f"{bot.service_name} refused it with errcode {code}" if code else None


def raise_alarm(text: str) -> None:
    with suppress(ImfcastError):  # the failure itself is what the caller has to report
        send("imfcast: FAILED", text)


@contextmanager
def alarm_on_failure(consequence: str = "") -> Iterator[None]:
    """Such blocks may be nested, and an error is sent once. Neither Prefect nor the disk is needed."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, EveningError) and _SENT not in getattr(error, "__notes__", ()):
            cause = disk_failure(error, workspace_root()) if isinstance(error, OSError) else None
            raise_alarm(f"{consequence} {explained(cause or error)}".strip())
            error.add_note(_SENT)
        raise
