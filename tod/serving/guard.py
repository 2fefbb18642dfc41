"""What every request passes first, the page's and the docs' too: the token, its origin and its size."""

import asyncio
import base64
import hmac
import ipaddress
import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 16 * 1024  # the longest message fits even with every character escaped
_BODY_SECONDS = 30
# The page needs only Gradio's queue. Its routes for uploads, files and proxying stay shut.
_UNUSED_ROUTE = re.compile(r"/+gradio_api/(?!queue/(?:join|data)$|heartbeat/|info$|app_id$)")
_ASK_FOR_PASSWORD = 'Basic realm="todtune: the token is the password"'
_OWN_CONTENT_ONLY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'self'"
)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        if refusal := self._refusal(scope):
            return await refusal(scope, receive, send)
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                body = await _read(receive)
        except TimeoutError:
            return await _refuse(408, "the request's body did not arrive")(scope, receive, send)
        if body is None:
            return await _too_large()(scope, receive, send)
        unread = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _OWN_CONTENT_ONLY
            await send(message)

        await self.app(scope, replay, send_with_policy)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host, length = headers.get("host", ""), headers.get("content-length", "")
        if self.token and not hmac.compare_digest(_credential(headers.get("authorization", "")), self.token):
            is_browser = headers.get("user-agent", "").startswith("Mozilla/")
            challenge = _ASK_FOR_PASSWORD if is_browser else "Bearer"
            return _refuse(401, "send `Authorization: Bearer TOKEN`", {"WWW-Authenticate": challenge})
        # Another site's page can make a browser call loopback, by its address or by a name that points there.
        if not self.token and not is_loopback(_host_name(host)):
            return _refuse(403, "without a token, only requests addressed to localhost are served")
        if "origin" in headers and headers["origin"].partition("://")[2] != host:
            return _refuse(403, "requests from another site's pages are not served")
        if _UNUSED_ROUTE.match(scope["path"]):
            return _refuse(404, "Not Found")
        return _too_large() if length.isdecimal() and int(length) > MAX_BODY_BYTES else None


async def _read(receive: Receive) -> bytes | None:
    """None as soon as the body is past the limit."""
    body, more = b"", True
    while more and len(body) <= MAX_BODY_BYTES:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body", False)
    return body if len(body) <= MAX_BODY_BYTES else None


def _credential(authorization: str) -> bytes:
    """A bearer token, or the password that a browser asked its user for."""
    scheme, _, value = authorization.partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(value).partition(b":")[2]
    except ValueError:
        return b""
    return value.strip().encode() if scheme.lower() == "bearer" else b""


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _too_large() -> JSONResponse:
    return _refuse(413, f"the request is larger than {MAX_BODY_BYTES} bytes", {"Connection": "close"})


def _refuse(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)
