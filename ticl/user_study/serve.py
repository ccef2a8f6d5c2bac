"""A small web server that shows a study's form and keeps its votes."""

import json
import re
import socket
import sqlite3
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from ticl.errors import TiclError
from ticl.user_study.store import VoteStore
from ticl.user_study.study import FORM_FILE, check_private, database_path, is_study, read_document
from ticl.user_study.votes import parse_rater, parse_response

MAX_REQUEST_BYTES = 2**20
_PUBLIC = re.compile(r"/(index\.html|print\.html|images/\w{1,32}\.jpg)", re.ASCII)
_LOOPBACK_NAME = re.compile(r"(localhost|127\.0\.0\.1)(:\d+)?", re.IGNORECASE)


class StudyServer(ThreadingHTTPServer):
    """Call `serve_forever`. Without a `host`, only this computer can reach it. It never reads the key."""

    request_queue_size = 128
    store: VoteStore | None = None

    def __init__(
        self, folder: Path, host: str | None = None, port: int = 8000, votes: Path | None = None
    ) -> None:
        if not is_study(folder):
            raise TiclError(f"{folder} is not a folder from `ticl study export`")
        self.folder, self.host, self.votes = folder, host, votes or database_path(folder)
        check_private(self.votes, "the votes")
        self.form = read_document(folder / FORM_FILE)
        if not {"study", "trials", "lists", "scale"} <= self.form.keys():
            raise TiclError(f"{folder / FORM_FILE} is not a study's form")
        self.address_family = socket.AF_INET6 if ":" in (host or "") else socket.AF_INET
        address = host or "127.0.0.1"
        try:
            super().__init__((address, port), _Handler)
        except OSError as error:
            raise TiclError(f"cannot listen on {address}, port {port}: {error.strerror}") from error
        try:
            self.store = VoteStore(self.votes, self.form["study"])
        except TiclError:
            self.server_close()
            raise

    @property
    def url(self) -> str:
        host = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host or "127.0.0.1"
        return f"http://{f'[{host}]' if ':' in host else host}:{self.server_port}/"

    def answer(self, route: str, request: Any) -> dict[str, int]:
        assert self.store is not None
        if not isinstance(request, dict) or request.get("study") != self.form["study"]:
            raise TiclError("the request is for another study")
        if route == "/join":
            return {"list": self.store.join(parse_rater(request.get("rater")), len(self.form["lists"]))}
        _, votes = parse_response(request, "the request")
        if any(vote.stimulus not in self.form["trials"] for vote in votes):
            raise TiclError("the request has a vote for a picture that is not in the study")
        if any(vote.score > len(self.form["scale"]) for vote in votes):
            raise TiclError("the request has an answer that the form does not offer")
        self.store.add(votes)
        return {"saved": len(votes)}

    def server_close(self) -> None:
        super().server_close()
        if self.store:
            self.store.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # phones drop connections all the time
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: StudyServer
    timeout = 30

    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        # A web page can point its own name at loopback, and would then be allowed to read the pictures.
        if self.server.host is None and not _LOOPBACK_NAME.fullmatch(self.headers.get("Host", "")):
            self._refuse(HTTPStatus.FORBIDDEN, "this server was started without --host, for localhost only")
            return False
        return True

    def do_GET(self) -> None:
        route = self.path.partition("?")[0]
        match = _PUBLIC.fullmatch("/index.html" if route == "/" else route)
        if not match or not (file := self.server.folder / match[1]).is_file():
            self._refuse(HTTPStatus.NOT_FOUND, "no such page")
        elif file.suffix == ".jpg":
            self._send(HTTPStatus.OK, "image/jpeg", file.read_bytes(), "private, max-age=86400")
        else:
            page = file.read_bytes().replace(b'data-collector="no"', b'data-collector="yes"', 1)
            self._send(HTTPStatus.OK, "text/html; charset=utf-8", page)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self.path not in ("/join", "/votes"):
            self._refuse(HTTPStatus.NOT_FOUND, "no such page")
        elif self.headers.get_content_type() != "application/json":  # other sites' forms cannot send this
            self._refuse(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send application/json")
        elif not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > MAX_REQUEST_BYTES:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "send a stated length of at most 1 MB")
        else:
            try:
                reply = self.server.answer(self.path, json.loads(self.rfile.read(int(length))))
            except (TiclError, ValueError, RecursionError) as error:
                self._refuse(HTTPStatus.BAD_REQUEST, str(error))
            except sqlite3.Error as error:  # the form keeps the votes and sends them again
                print(f"error: cannot write {self.server.votes}: {error}", file=sys.stderr)
                self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, "the votes could not be stored")
            else:
                self._send(HTTPStatus.OK, "application/json", json.dumps(reply).encode())

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._send(status, "text/plain; charset=utf-8", f"{reason}\n".encode())

    def _send(self, status: HTTPStatus, kind: str, body: bytes, caching: str = "no-store") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", caching)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Raters' addresses and names are not logged."""
