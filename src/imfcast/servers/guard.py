"""Keeps other accounts and other web pages away from a server.

An account needs the password: as HTTP basic auth, or as the cookie that a login link sets. A page could borrow the
browser's, and CORS only hides an answer: a form or a text/plain POST still takes effect, and a name that is made to
resolve to 127.0.0.1 is its own origin. So the Host must be a loopback name, and the Origin the server itself.
"""

import base64
import hashlib
import hmac
import re

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from imfcast.servers.access import USER, token_of

# Any port, so that an SSH tunnel may choose its own.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_LOGIN_SECONDS = 30 * 24 * 3600
_HOW = f"Open the link that `imfcast serve` printed, or log in as {USER} with the workspace's password."


def is_allowed(method: str, headers: Headers) -> bool:
    own = f"http://{headers.get('host', '')}"
    if not _LOOPBACK.fullmatch(headers.get("host", "")) or headers.get("origin", own) != own:
        return False
    # Another page may link here, but not frame the UI or load anything from it.
    followed_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    return followed_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")


class Guard:
    """Only `health` answers without the password."""

    def __init__(self, app: ASGIApp, password: str, health: str) -> None:
        self._app, self._health, self._token = app, health, token_of(password)
        self._secrets = [password, self._token]
        self._basic = [base64.b64encode(f"{USER}:{secret}".encode()).decode() for secret in self._secrets]
        # Cookies ignore the port: one login opens both servers, and another workspace's needs another name.
        self._cookie = f"imfcast-{hashlib.sha256(self._token.encode()).hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        chosen = self._app
        if scope["type"] != "lifespan" and (answer := self._own_answer(HTTPConnection(scope))):
            chosen = answer if scope["type"] == "http" else WebSocketClose()
        await chosen(scope, receive, send)

    def _own_answer(self, request: HTTPConnection) -> Response | None:
        method = request.scope.get("method", "")
        if not is_allowed(method, request.headers):
            return PlainTextResponse("This server answers only its own pages, at 127.0.0.1.", 403)
        if method == "GET" and _is_one_of(request.query_params.get("token", ""), self._secrets):
            url = request.url.remove_query_params("token")  # so that it stays out of the address bar
            login = RedirectResponse(url, 303)
            login.set_cookie(self._cookie, self._token, _LOGIN_SECONDS, httponly=True, samesite="lax")
            return login
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        if (
            (scheme.lower() == "basic" and _is_one_of(credentials, self._basic))
            or _is_one_of(request.cookies.get(self._cookie, ""), [self._token])
            or (method, request.scope["path"]) == ("GET", self._health)
        ):
            return None
        return PlainTextResponse(_HOW, 401, {"WWW-Authenticate": 'Basic realm="imfcast", charset="UTF-8"'})


def _is_one_of(given: str, secrets: list[str]) -> bool:
    return any(hmac.compare_digest(given.encode(), secret.encode()) for secret in secrets)
