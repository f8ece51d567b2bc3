"""`clusterfit.explore`, and the server that it runs in a thread."""

import asyncio
import secrets
import socket
import threading
from concurrent.futures import Future
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets

from clusterfit.errors import InputError
from clusterfit.explorer.handlers import create_application
from clusterfit.explorer.session import Session
from clusterfit.report.result import Result

_LOOPBACK_ADDRESS = "127.0.0.1"
_MAX_PORT = 65535
_MAX_BODY_BYTES = 1024  # no route reads a request's body
_FRAME_HEIGHT_PX = 760
_POLL_INTERVAL_S = 0.5  # on Windows, Ctrl-C does not interrupt a wait with no timeout


class Explorer:
    """A running explorer, as `explore` returns it. It displays in a notebook, and is a context manager.

    Attributes
    ----------
    url : str
        The page's address.
    """

    def __init__(self, session: Session, port: int) -> None:
        try:
            sockets = bind_sockets(port, _LOOPBACK_ADDRESS)
        except OSError as error:
            raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from error
        self.url = f"http://{_LOOPBACK_ADDRESS}:{sockets[0].getsockname()[1]}/"
        self._session, self._token, self._stop_request = session, secrets.token_urlsafe(), Future[None]()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve_requests(sockets)], daemon=True)
        self._thread.start()

    @property
    def result(self) -> Result | None:
        """The latest fit: the one that was opened, or the last that the page ran."""
        return self._session.dataset.result

    def wait(self) -> None:
        """Block until the server stops, or until Ctrl-C raises KeyboardInterrupt."""
        while self._thread.is_alive():
            self._thread.join(_POLL_INTERVAL_S)

    def close(self) -> None:
        """Stop the server and release its port, after any fit in progress."""
        if not self._stop_request.done():
            self._stop_request.set_result(None)
        self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<clusterfit explorer at {self.url}>"

    def _repr_html_(self) -> str:
        attributes = f'width="100%" height="{_FRAME_HEIGHT_PX}" style="border: 0" allow="clipboard-write"'
        return f'<iframe title="clusterfit explorer" src="{self.url}?token={self._token}" {attributes}></iframe>'

    async def _serve_requests(self, sockets: list[socket.socket]) -> None:
        server = HTTPServer(create_application(self._session, self._token), max_body_size=_MAX_BODY_BYTES)
        server.add_sockets(sockets)
        await asyncio.wrap_future(self._stop_request)
        server.stop()
        await server.close_all_connections()


def explore(
    source: Any, *, port: int = 0, config: str | Path | None = None, name: str | None = None, **options: Any
) -> Explorer:
    """Serve a page whose sliders move an isochrone over the stars. It listens on loopback only.

    The call returns at once. In a notebook, the returned object displays the page.

    Parameters
    ----------
    source : path, astropy Table, DataFrame or Result
        A catalog, a fit, or the directory of a saved fit.
    port : int, optional
        The port to listen on. By default, a free one.
    config, name, **options
        As for `fit`. They apply to reading the catalog, and to the fits that the page runs.
        A saved fit keeps its own options.

    Returns
    -------
    Explorer

    Raises
    ------
    InputError
        If `source` or an option is invalid, or the port is in use.
    """
    if not isinstance(port, Integral) or not 0 <= port <= _MAX_PORT:
        raise InputError(f"port (--port) must be an integer from 0 to {_MAX_PORT}, got {port!r}.")
    return Explorer(Session(source, config, name, options), int(port))
