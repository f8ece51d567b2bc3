"""The explorer's HTTP routes. No route reads a path from a request, or serves a file."""

import asyncio
from hmac import compare_digest
from typing import Any

import msgspec
from tornado.web import Application, HTTPError, RequestHandler

from clusterfit.errors import InputError
from clusterfit.explorer.page import render_page, render_result
from clusterfit.explorer.session import AxesRequest, FigureRequest, FitRequest, IsochroneRequest, Session
from clusterfit.report.page import render_report

_LOOPBACK_NAMES = ("127.0.0.1", "localhost")
_MEDIA_TYPES = {"pdf": "application/pdf", "png": "image/png"}


class _BaseHandler(RequestHandler):
    """Rejects requests that another site caused, and reports an `InputError` as the text of a 400 response.

    The Host header stops DNS rebinding. Origin and Sec-Fetch-Site, which a page cannot forge, stop cross-site
    requests. A notebook is another site, so its frame presents a token that admits the page, and only that.
    """

    @property
    def session(self) -> Session:
        return self.settings["session"]

    def set_default_headers(self) -> None:
        self.set_header("Cache-Control", "no-store")
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("X-Frame-Options", "DENY")

    def prepare(self) -> None:
        headers, token = self.request.headers, self.get_query_argument("token", "")
        if self.request.host_name not in _LOOPBACK_NAMES:
            raise HTTPError(403)
        own_origin = f"http://{self.request.host}"
        is_own_site = headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        if self.request.path == "/" and compare_digest(token.encode(), self.settings["token"].encode()):
            self.clear_header("X-Frame-Options")
        elif not is_own_site or headers.get("Origin", own_origin) != own_origin:
            raise HTTPError(403)

    def parse_query[T](self, request_type: type[T]) -> T:
        query = {name: self.get_query_argument(name) for name in self.request.query_arguments}
        try:
            return msgspec.convert(query, request_type, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"Invalid request: {error}") from error

    def log_exception(self, error_type: Any, error: Any, traceback: Any) -> None:
        if not isinstance(error, InputError | HTTPError):
            super().log_exception(error_type, error, traceback)

    def write_error(self, status_code: int, **details: Any) -> None:
        _, error, _ = details["exc_info"]
        if isinstance(error, InputError):
            self.set_status(400)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(str(error))

    def write_state(self) -> None:
        self.write(self.session.describe_controls() | {"result": render_result(self.session)})


class _PageHandler(_BaseHandler):
    def get(self) -> None:
        self.write(render_page(self.session))


class _StateHandler(_BaseHandler):
    def get(self) -> None:
        self.write_state()


class _StarsHandler(_BaseHandler):
    def get(self) -> None:
        self.write(self.session.describe_stars(self.parse_query(AxesRequest)))


class _IsochroneHandler(_BaseHandler):
    def get(self) -> None:
        self.write(self.session.describe_isochrone(self.parse_query(IsochroneRequest)))


class _FigureHandler(_BaseHandler):
    def get(self) -> None:
        request = self.parse_query(FigureRequest)
        self.set_header("Content-Type", _MEDIA_TYPES[request.file_format])
        self.write(self.session.render_figure(request))


class _FitHandler(_BaseHandler):
    async def post(self) -> None:
        request = self.parse_query(FitRequest)
        async with self.settings["fit_lock"]:  # in a thread, so that the sliders still respond
            await asyncio.to_thread(self.session.run_fit, request)
        self.write_state()


class _ReportHandler(_BaseHandler):
    def get(self) -> None:
        if not (result := self.session.dataset.result):
            raise HTTPError(404)
        self.write(render_report(result, {}))


def create_application(session: Session, token: str) -> Application:
    """Create the application for `session`. `token` lets another site, a notebook, embed the page."""
    routes: list[Any] = [
        ("/", _PageHandler),
        ("/state", _StateHandler),
        ("/stars", _StarsHandler),
        ("/isochrone", _IsochroneHandler),
        ("/figure", _FigureHandler),
        ("/fit", _FitHandler),
        ("/report", _ReportHandler),
    ]
    return Application(routes, session=session, token=token, fit_lock=asyncio.Lock(), log_function=lambda _: None)
