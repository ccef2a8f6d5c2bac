"""Serving the page to this computer alone."""

import os
import re
import socket
from typing import TYPE_CHECKING

import uvicorn
from fastapi import FastAPI, HTTPException, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ticl.errors import TiclError

if TYPE_CHECKING:
    from ticl.workflow.shoot import Choices, Shoot

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1)(:\d+)?", re.IGNORECASE)
# Gradio has many more routes. Some hand out files, and some fetch any address that they are given.
_ROUTES = re.compile(
    r"/(|config|theme\.css|manifest\.json|favicon\.ico|(assets|static|svelte)/.+|thumbnails/\d+"
    r"|gradio_api/(info|app_id|upload|upload_progress|run/predict|queue/(join|data)|heartbeat/\w+))"
)
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'"


class _OwnPageOnly:
    """Refuses other sites, even one whose name points here, and keeps the page from calling out."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {"Content-Security-Policy": _POLICY, "Cross-Origin-Resource-Policy": "same-origin"}
                )
            await send(message)

        answer = self.app if scope["type"] == "lifespan" else self._refusal(scope) or self.app
        await answer(scope, receive, send_with_policy)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
            return Response("this app answers only its own page, on localhost", 403)
        return None if _ROUTES.fullmatch(scope["path"]) else Response("no such page", 404)


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise TiclError(f"cannot listen on port {port}: {reason}; choose another --port") from error


def _web_app(shoot: "Shoot", start: "Choices") -> FastAPI:
    # Gradio takes sharing, analytics and folders to serve from the environment. None of that may apply.
    for name in [name for name in os.environ if name.startswith("GRADIO_")]:
        del os.environ[name]
    os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_TEMP_DIR=str(shoot.copies))
    import gradio

    from ticl.app.page import STYLE, THEME, Page, jpeg

    app = FastAPI(openapi_url=None)
    app.add_middleware(_OwnPageOnly)

    @app.get("/thumbnails/{index}")
    def thumbnail(index: int) -> Response:
        try:
            picture = jpeg(shoot.shots[index].thumbnail)
        except (IndexError, TiclError):
            raise HTTPException(404) from None
        return Response(picture, media_type="image/jpeg", headers={"Cache-Control": "no-store"})

    return gradio.mount_gradio_app(
        app,
        Page(shoot, start).blocks,
        "",
        server_name="127.0.0.1",
        theme=THEME,
        css=STYLE,
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        enable_monitoring=False,
    )


class Server(uvicorn.Server):
    """`run([listen(port)])` serves until it is interrupted."""

    def __init__(self, shoot: "Shoot", start: "Choices") -> None:
        self._app = _web_app(shoot, start)
        super().__init__(uvicorn.Config(self._app, log_level="error", proxy_headers=False, ws="none"))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Work in hand is finished. An open page would never end its connection, so Gradio is told to."""
        self._app.routes[-1].app.stop_event.set()  # type: ignore[attr-defined]
        await super().shutdown(sockets)
