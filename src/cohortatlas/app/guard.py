"""Nothing reaches the app without the token, and nothing that it sends may ask another host."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    """The token travels in each address. A cookie would go to every port of this machine, and so
    to other users' servers."""

    app: ASGIApp
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        elif self._admits(HTTPConnection(scope)):
            await self.app(scope, receive, send_with_headers)
        else:
            refusal = PlainTextResponse("Open the address that `cohortatlas serve` printed.", 403)
            await refusal(scope, receive, send_with_headers)

    def _admits(self, request: HTTPConnection) -> bool:
        host, given = request.headers.get("host", ""), request.query_params.get("token", "")
        return (
            secrets.compare_digest(given.encode(), self.token.encode())
            # Any port will do, since an SSH tunnel may change it.
            and host.partition(":")[0] in (LOOPBACK, "localhost")
            and request.headers.get("origin") in (None, f"http://{host}")
        )
