"""Starting and stopping a server."""

import signal
import socket
import threading
from collections.abc import Callable
from types import FrameType
from typing import Self

import uvicorn
from starlette.types import ASGIApp

from lalia.errors import LaliaError
from lalia.server.settings import CLOSING_SECONDS

_IDLE_SECONDS = 75
"""Longer than a load balancer keeps a connection, so that it is never closed under a request."""


class Server:
    """It answers from threads of its own, until it is closed."""

    def __init__(self, app: ASGIApp, listener: socket.socket, closed: Callable[[], None], path: str = "") -> None:
        self._closed = closed
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=CLOSING_SECONDS,
        )
        config.load()
        self._server = uvicorn.Server(config)
        host, port = listener.getsockname()[:2]
        self.url = f"http://[{host}]:{port}{path}" if ":" in host else f"http://{host}:{port}{path}"
        listener.listen(config.backlog)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="lalia-http", daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Until SIGTERM or Ctrl-C, and then for the replies in flight. A second signal drops them."""
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        earlier = {number: signal.signal(number, self._signalled) for number in numbers}
        while self._thread.is_alive():
            self._thread.join(0.2)
        for number, handler in earlier.items():
            signal.signal(number, handler)
        self.close()

    def close(self) -> None:
        """Finish the replies in flight, and stop."""
        self._server.should_exit = True
        self._thread.join()
        self._closed()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _signalled(self, number: int, frame: FrameType | None) -> None:
        self._server.force_exit, self._server.should_exit = self._server.should_exit, True


def bound(host: str, port: int) -> socket.socket:
    """It refuses connections until a `Server` listens on it."""
    if not 0 <= port < 2**16:
        raise LaliaError(f"The port is {port}. It must be from 1 to 65535, or 0 for any free one.")
    try:
        family, kind, protocol, _, address = min(socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM))
        listener = socket.socket(family, kind, protocol)
        if hasattr(socket, "SO_REUSEPORT"):  # On Windows, this option would let two servers share a port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise LaliaError(f"Cannot listen at {host}, port {port}: {cause}. Choose another --host or --port.") from None
    return listener
