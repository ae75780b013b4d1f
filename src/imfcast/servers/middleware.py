"""What is changed in how Prefect's and MLflow's servers answer."""

import asyncio
import time

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PATIENCE_SECONDS = 60
_SERVED = b'"mlflow-artifacts:'


def retrying(app: ASGIApp) -> ASGIApp:
    """Try a request again that Prefect answers with 503, as its Python client does and its UI does not.

    Most of its transactions read before they write. While another one writes, SQLite refuses that step at once,
    whatever the timeout. The transaction is rolled back, so it is safe to repeat.
    """

    async def retry(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await app(scope, receive, send)
        if (body := await _body(scope, receive)) is None:
            return None
        deadline, pause = time.monotonic() + _PATIENCE_SECONDS, 0.01
        while time.monotonic() < deadline:
            if await _unless_busy(app, dict(scope), _replaying(body, receive), send):
                return None
            await asyncio.sleep(pause := min(2 * pause, 0.2))
        return await app(scope, _replaying(body, receive), send)

    return retry


async def _unless_busy(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> bool:
    """Whether the request was answered."""
    busy = False

    async def pass_on(message: Message) -> None:
        nonlocal busy
        busy = busy or message.get("status") == 503
        if not busy:
            await send(message)

    try:
        await app(scope, receive, pass_on)
    except Exception:  # raised once more after its answer
        if not busy:
            raise
    return not busy


def artifacts_over_http(app: ASGIApp, root: str) -> ASGIApp:
    """Show MLflow's clients the files under the URI `root` as served artifacts.

    The database holds file URIs, which the commands and `mlflow` on SQLite need when no server runs.
    """
    stored = f'"{root}'.encode()

    async def translate(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/api/2.0/mlflow/"):
            return await app(scope, receive, send)
        if (body := await _body(scope, receive)) is None:
            return None
        body = body.replace(_SERVED, stored)
        MutableHeaders(scope=scope)["content-length"] = str(len(body))
        messages: list[Message] = []

        async def keep(message: Message) -> None:
            messages.append(message)

        await app(scope, _replaying(body, receive), keep)
        start, answer = messages[0], b"".join(message.get("body", b"") for message in messages)
        headers = MutableHeaders(scope=start)
        if headers.get("content-type", "").startswith("application/json"):
            answer = answer.replace(stored + b'"', _SERVED + b'/"').replace(stored + b"/", _SERVED + b"/")
            headers["content-length"] = str(len(answer))
        await send(start)
        return await send({"type": "http.response.body", "body": answer})

    return translate


async def _body(scope: Scope, receive: Receive) -> bytes | None:
    try:
        return await Request(scope, receive).body()
    except ClientDisconnect:
        return None


def _replaying(body: bytes, receive: Receive) -> Receive:
    """Gives the body once, and after it whatever the client does next."""
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
