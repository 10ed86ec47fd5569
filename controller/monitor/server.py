"""Serving the page on loopback, to nobody but the holder of its address."""

import secrets
import socket
from collections.abc import Callable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from controller.errors import Unreachable
from controller.monitor.live import Live
from controller.monitor.playback import Playback
from policies.file import MAX_BYTES

PAGE = Path(__file__).parent / "page"
LOOPBACK = ("127.0.0.1", "localhost")
TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Source = Live | Playback  # each names the page's `script` that draws from it


def serve(source: Source, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM."""
    try:
        listener = socket.create_server((LOOPBACK[0], port))
    except OSError as error:
        raise OSError(f"cannot use port {port}: {error.strerror}; choose another --port") from None
    token = secrets.token_urlsafe(24)
    url = f"http://{LOOPBACK[0]}:{listener.getsockname()[1]}/?token={token}"
    app, ready = application(source, token), lambda _: on_ready(url)
    with listener:  # aiohttp calls `print` once it is serving
        web.run_app(app, sock=listener, print=ready, access_log=None, shutdown_timeout=0.2)


def application(source: Source, token: str) -> web.Application:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        _check(request, token)
        try:
            response = await handler(request)
        except Unreachable as error:
            response = web.json_response({"error": str(error)}, status=503)
        except (ValueError, RuntimeError, OSError) as error:
            status = 400 if isinstance(error, ValueError) else 409
            response = web.json_response({"error": str(error)}, status=status)
        response.force_close()  # a kept connection could die unnoticed, and then be given a STOP
        return response

    html = (PAGE / "index.html").read_text(encoding="utf-8")
    html = html.replace("{files}", f"/files/{token}").replace("{script}", source.script)
    files = {path.name: path for path in PAGE.iterdir() if path.suffix in TYPES}

    async def page(_: web.Request) -> web.Response:
        return web.Response(text=html, content_type="text/html")

    async def file(request: web.Request) -> web.Response:
        if not (path := files.get(request.match_info["name"])):
            raise web.HTTPNotFound
        return web.Response(
            body=path.read_bytes(), content_type=TYPES[path.suffix], charset="utf-8"
        )

    async def protect(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    app = web.Application(middlewares=[admit], client_max_size=MAX_BYTES + 1)
    # A module's imports keep its path and drop its query. A cookie would go to every local port.
    app.add_routes([web.get("/", page), web.get("/files/{token}/{name}", file)])
    app.on_response_prepare.append(protect)
    source.attach(app)
    return app


def _check(request: web.Request, token: str) -> None:
    """Any port will do in Host, since an ssh tunnel may have its own."""
    host = request.headers.get("Host", "")
    name, _, port = host.partition(":")
    if name not in LOOPBACK or (port and not port.isdecimal()):
        raise web.HTTPForbidden(text="The monitor answers only to 127.0.0.1 and localhost.")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise web.HTTPForbidden(text="The monitor answers only to its own page.")
    given = request.match_info.get("token") or request.query.get("token", "")
    if not (given.isascii() and secrets.compare_digest(given, token)):
        raise web.HTTPForbidden(text="Open the whole address that `cartpole monitor` printed.")
