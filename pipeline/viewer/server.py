"""Serves the viewer's page and answers its questions, to this machine only."""

import contextlib
import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ...datasets.audit.thumbnails import viewer_port
from ...datasets.reader import Dataset
from ...datasets.situations.query import Situation
from ...engine_bridge.errors import InputError, IsoloomError
from ..peers import is_another_user
from .answers import Answers

LOOPBACK = "127.0.0.1"
_OWN_NAMES = (LOOPBACK, "localhost")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_FILES = {f"/{file.name}": file for file in Path(__file__).with_name("static").iterdir() if file.suffix in _TYPES}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class ViewerServer(ThreadingHTTPServer):
    def __init__(self, dataset: Dataset, port: int = 0, where: Situation | None = None) -> None:
        """With 0, the port is the one that the dataset's report links to, or a free one if that is taken."""
        self.answers = Answers(dataset, where)
        if not port:
            with contextlib.suppress(OSError):
                return super().__init__((LOOPBACK, viewer_port(dataset.store.uri)), _Handler)
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            raise InputError(
                f"Cannot listen on port {port}: {error.strerror}. Leave --port out to get a free one."
            ) from None

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_address[1]}/"

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own would look the machine's name up.


class _Handler(BaseHTTPRequestHandler):
    server: ViewerServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        file = _FILES.get("/index.html" if address.path == "/" else address.path)
        # Another site can point a name of its own at loopback. The port is free to differ, as in an SSH tunnel.
        if self.headers.get("Host", "").partition(":")[0].lower() not in _OWN_NAMES:
            self._send_json(HTTPStatus.FORBIDDEN, {"error": f"The viewer answers only at {self.server.url}."})
        elif is_another_user(self.client_address[1], self.server.server_address[1]):
            self._send_json(HTTPStatus.FORBIDDEN, {"error": "The viewer answers only the user who started it."})
        elif file:
            self._send(HTTPStatus.OK, _TYPES[file.suffix], file.read_bytes())
        elif question := self.server.answers.by_path.get(address.path):
            try:
                self._send_json(HTTPStatus.OK, question(dict(parse_qsl(address.query, keep_blank_values=True))))
            except IsoloomError as error:
                status = HTTPStatus.BAD_REQUEST if isinstance(error, InputError) else HTTPStatus.INTERNAL_SERVER_ERROR
                self._send_json(status, {"error": str(error)})
        else:
            self._send_json(HTTPStatus.NOT_FOUND, {"error": "There is no such page."})

    def log_message(self, format: str, *arguments: Any) -> None:
        """Playing asks thirty times a second, which is too often to tell of."""

    def _send_json(self, status: HTTPStatus, answer: object) -> None:
        self._send(status, "application/json", json.dumps(answer).encode())

    def _send(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response(status)
        described = {"Content-Type": f"{content_type}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | described).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
