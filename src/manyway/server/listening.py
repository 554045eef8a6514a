"""Taking an address, and answering there."""

import ipaddress
import re
import socket

import uvicorn
from starlette.types import ASGIApp

from manyway.errors import ManywayError
from manyway.server.guard import HEADERS


def listen(host: str, port: int, token: str | None) -> socket.socket:
    if token and not re.fullmatch("[!-~]+", token):
        raise ManywayError("a token must be printable ASCII, with no spaces.")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (token or ipaddress.ip_address(address[0]).is_loopback):
            raise ManywayError(
                f"other machines could reach {host}, so it needs a token. Set "
                "MANYWAY_TOKEN, or give --token."
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise ManywayError(
            f"cannot listen on {host}, port {port} ({cause}). Choose another --host "
            "or --port."
        ) from error
    # Otherwise each reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app,
        ws="none",
        headers=list(HEADERS.items()),
        server_header=False,
        proxy_headers=False,
        # Addresses hold labels, which would outlive their removal in a log.
        access_log=False,
        log_level="error",
    )
    uvicorn.Server(config).run([listener])
