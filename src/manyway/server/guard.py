"""Who may ask: this machine's user or the token's holder, and no other website."""

import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from manyway.server.refusals import refusal

# For every reply. The page may load only its own files, and nobody may embed any.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # A removed picture must not live on in a browser's cache.
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Guard:
    """Middleware, so that it has its say before any body is read."""

    app: ASGIApp
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        objection = self._objection(scope) if scope["type"] == "http" else None
        await (objection or self.app)(scope, receive, send)

    def _objection(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # Another site can point its own name at this machine, but has no token.
        if not (self.token or _names_this_machine(host)):
            return refusal(400, "without a token, use localhost or 127.0.0.1.")
        # The rest hold nothing of the model's, so other sites may link to them.
        if not scope["path"].startswith("/api/"):
            return None
        if _from_another_site(headers, host):
            return refusal(403, "other websites may not use this server.")
        if self.token and not _bears(headers, self.token):
            return refusal(
                401,
                "the token is missing or wrong. Send `Authorization: Bearer TOKEN`.",
                {"WWW-Authenticate": "Bearer"},
            )
        return None


def _names_this_machine(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _from_another_site(headers: Headers, host: str) -> bool:
    """Another port of this machine counts as one."""
    if site := headers.get("sec-fetch-site"):
        return site not in {"same-origin", "none"}
    # Browsers send only this where the address is neither local nor HTTPS.
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != host


def _bears(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    right = secrets.compare_digest(given.encode(), token.encode())
    return right and scheme.lower() == "bearer"
