"""Serves one page at one secret address, and hands each of its connections on as a `Visit`."""

import contextlib
import queue
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from experiments.browser.visit import Visit
from experiments.errors import UserError
from experiments.runs.stopping import Stop
from games.outside import extras

MAX_VISITORS, MAX_MESSAGE_BYTES = 8, 4096

_POLICY = (
    "default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; frame-ancestors 'none'"
)


class Server(contextlib.ExitStack):
    """The link has a random token also on localhost, which keeps out a machine's other users.

    Args:
        share: Whether it listens to other machines too.
        visitors: The most pages that may be open at once.
    """

    def __init__(self, port: int = 0, share: bool = False, visitors: int = MAX_VISITORS) -> None:
        super().__init__()
        library = extras.load("websockets.sync.server", "play", "Play in a browser")
        self._path, self._arrivals = f"/{secrets.token_urlsafe(16)}", queue.Queue[Visit]()
        self._places, self._open = threading.Semaphore(visitors), set[Visit]()
        self._stop = Stop(patient=True)
        try:
            self._server = library.serve(
                self._receive,
                "0.0.0.0" if share else "127.0.0.1",
                port,
                process_request=self._answer,
                max_size=MAX_MESSAGE_BYTES,
                compression=None,
                server_header=None,
            )
        except OSError as error:
            raise UserError(f"Port {port} cannot be used: {error.strerror}.") from None
        place = f":{self._server.socket.getsockname()[1]}{self._path}"
        self.link = f"http://127.0.0.1{place}"
        self._shared = f"Others can open http://{socket.gethostname()}{place}\n" * share

    def __enter__(self) -> "Server":
        self.enter_context(self._stop)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.callback(self._server.shutdown)
        self.callback(self._send_away)
        print(f"Open {self.link}\n{self._shared}Ctrl-C stops.", file=sys.stderr, flush=True)
        if sys.stdin and sys.stdin.isatty():
            threading.Thread(target=_open_window, args=[self.link], daemon=True).start()
        return self

    def visits(self) -> Iterator[Visit]:
        """Each as it arrives, until Ctrl-C or `stop`."""
        while not self._stop.requested:
            with contextlib.suppress(queue.Empty):
                yield self._arrivals.get(timeout=0.1)

    def stop(self) -> None:
        self._stop.requested = True

    def _send_away(self) -> None:
        for visit in [*self._open]:
            visit.close()

    def _answer(self, connection: Any, request: Any) -> Any:
        """None lets the socket open."""
        if not secrets.compare_digest(request.path.encode(errors="replace"), self._path.encode()):
            return connection.respond(HTTPStatus.NOT_FOUND, "Use the whole link.\n")
        if "Upgrade" in request.headers:
            origins = [urlsplit(origin).netloc for origin in request.headers.get_all("Origin")]
            if origins and origins == request.headers.get_all("Host"):
                return None
            return connection.respond(HTTPStatus.FORBIDDEN, "Only this server's page may play.\n")
        nonce = secrets.token_urlsafe(16)
        response = connection.respond(HTTPStatus.OK, _page(nonce))
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = "text/html; charset=utf-8"
        response.headers["Content-Security-Policy"] = _POLICY.format(nonce)
        response.headers["Referrer-Policy"] = "no-referrer"
        return response

    def _receive(self, connection: Any) -> None:
        from websockets import ConnectionClosed

        if not self._places.acquire(blocking=False):
            return connection.close(1013, "Every place is taken. Try again later.")
        self._open.add(visit := Visit(connection, self._stop))
        try:
            self._arrivals.put(visit)
            with contextlib.suppress(ConnectionClosed):
                return visit.listen()
        finally:
            visit.has_left = True
            self._open.discard(visit)
            self._places.release()


def _page(nonce: str) -> str:
    html, script = (
        Path(__file__).with_name(x).read_text("utf-8") for x in ("page.html", "page.js")
    )
    return html.replace("<script></script>", f'<script nonce="{nonce}">{script}</script>')


def _open_window(link: str) -> None:
    """A browser for the terminal would take it over."""
    with contextlib.suppress(webbrowser.Error):
        if type(browser := webbrowser.get()) not in (webbrowser.GenericBrowser, webbrowser.Elinks):
            browser.open(link)
