"""Keeps other web pages away from a server that has no password.

CORS only hides an answer: a form or a text/plain POST still takes effect, and a name that is made to resolve to
127.0.0.1 is its own origin. So the Host must be a loopback name, and the Origin the server itself.
"""

import re

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

# Any port, so that an SSH tunnel may choose its own.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")


def is_allowed(method: str, headers: Headers) -> bool:
    own = f"http://{headers.get('host', '')}"
    if not _LOOPBACK.fullmatch(headers.get("host", "")) or headers.get("origin", own) != own:
        return False
    # Another page may link here, but not frame the UI or load anything from it.
    followed_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    return followed_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")


def guarded(app: ASGIApp) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        chosen = app
        if scope["type"] != "lifespan" and not is_allowed(scope.get("method", ""), Headers(scope=scope)):
            refusal = PlainTextResponse("This server answers only its own pages, at 127.0.0.1.", 403)
            chosen = refusal if scope["type"] == "http" else WebSocketClose()
        await chosen(scope, receive, send)

    return guard
