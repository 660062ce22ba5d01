"""The dashboard over HTTP: its files for anyone, its data and its actions for a token's identity.

The routes under `/api` are for the page alone, and change with it.
"""

from collections.abc import Callable

from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from mcp_cron.core.arguments import CancelCron, FireCron, UpdateCron
from mcp_cron.core.limits import Caller
from mcp_cron.errors import CronError
from mcp_cron.server.concurrency_limits import in_lane
from mcp_cron.server.dashboard import STATIC, data
from mcp_cron.server.http.auth import Auth, identity_of
from mcp_cron.server.http.refusals import refusal
from mcp_cron.service.service import Service
from mcp_cron.text import quoted

# Not from `mimetypes`, which on Windows believes a registry that may call scripts plain text.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
STATUSES = {"invalid_argument": 400, "not_allowed": 403, "not_found": 404}


def dashboard_routes(service: Service, auth: Auth) -> list[BaseRoute]:
    async def api(request: Request) -> Response:
        identity, name = identity_of(request), request.path_params["name"]
        query = request.query_params
        try:
            if request.method == "POST":
                await in_lane(identity, _act, service, Caller(identity), name, query.get("id"))
                return JSONResponse({}, headers=HEADERS)
            view = await in_lane(identity, data.read, service, identity, name, query)
            return JSONResponse(view, headers=HEADERS)
        except CronError as error:
            status = 503 if error.code.startswith("store_") else STATUSES.get(error.code, 409)
            return refusal(status, error.code, error.message, HEADERS)

    assets = [path.name for path in STATIC.iterdir() if path.suffix in (".css", ".js")]
    return [
        Route("/", _file("index.html")),
        *(Route(f"/static/{name}", _file(name)) for name in assets),
        Route("/api/{name}", api, methods=["GET", "POST"], middleware=[Middleware(auth.guard)]),
    ]


def _file(name: str) -> Callable[[Request], Response]:
    path = STATIC / name
    content = path.read_bytes()  # now, so that an upgrade cannot mix two versions
    return lambda _: Response(content, headers=HEADERS, media_type=MEDIA_TYPES[path.suffix])


def _act(service: Service, caller: Caller, action: str, target: str | None) -> None:
    """Only what the page's buttons do. No prompt can be written this way."""
    if action in ("pause", "resume"):
        service.update(caller, UpdateCron.parse({"job_id": target, "paused": action == "pause"}))
    elif action in ("run", "replay"):
        service.fire(caller, FireCron.parse({"job_id" if action == "run" else "event_id": target}))
    elif action == "cancel":
        service.cancel(caller, CancelCron.parse({"job_id": target}))
    else:
        raise CronError("not_found", f"The dashboard has no action {quoted(action)}.")
