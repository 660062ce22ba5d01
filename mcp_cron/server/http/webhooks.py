"""`POST /hooks/JOB_ID`."""

import hmac
from functools import partial
from hashlib import sha256

import anyio
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mcp_cron.core.limits import NAME_CHARACTERS
from mcp_cron.errors import CronError
from mcp_cron.server.concurrency_limits import in_lane
from mcp_cron.server.http.auth import FAILURES_A_MINUTE, address_of, bearer_of
from mcp_cron.server.http.rates import RateLimit
from mcp_cron.server.http.refusals import refusal, too_many, unavailable
from mcp_cron.service.service import Service
from mcp_cron.text import cut

THREADS = 16  # of their own, since anybody can call


class Webhooks:
    def __init__(self, service: Service, calls_a_minute: int) -> None:
        self._service = service
        self._calls = RateLimit(calls_a_minute)  # by job, counting only those with its secret
        self._failures = RateLimit(FAILURES_A_MINUTE)
        self._pool = anyio.CapacityLimiter(THREADS)

    async def receive(self, request: Request) -> Response:
        job_id = cut(request.path_params["job_id"].lower(), NAME_CHARACTERS)
        body = await request.body()
        if seconds := self._calls.wait(job_id):
            return too_many("This webhook has gone over --max-hook-requests.", seconds)
        try:
            event_id = await in_lane(
                (Webhooks, job_id),
                self._service.receive_webhook,
                job_id,
                partial(_shows_secret, request, body),
                body.decode(errors="replace"),
                _delivery_key(request),
                pool=self._pool,
            )
        except CronError as error:
            return self._refuse(request, job_id, error)
        self._calls.spend(job_id)
        return JSONResponse({"event_id": event_id}, 202)

    def _refuse(self, request: Request, job_id: str, error: CronError) -> Response:
        match error.code:
            case "not_found":
                if seconds := self._failures.spend((address_of(request), job_id)):
                    return too_many("Too many requests with a wrong secret.", seconds)
                challenge = {"WWW-Authenticate": 'Bearer realm="mcp-cron"'}
                return refusal(401, "not_allowed", error.message, challenge)
            case "conflict":
                return refusal(409, error.code, error.message)
            case "limit_reached":
                return too_many(error.message)
            case "not_allowed":
                return unavailable(error.message, error.code)
            case _:  # the message says where the store is, and the caller may be a stranger
                return unavailable("The store cannot be used just now.", error.code)


def _shows_secret(request: Request, body: bytes, secret: str) -> bool:
    key = secret.encode()
    signature = request.headers.get("x-hub-signature-256", "").lower().encode()
    expected = f"sha256={hmac.digest(key, body, sha256).hex()}".encode()
    bearer = bearer_of(request).encode()
    return hmac.compare_digest(bearer, key) | hmac.compare_digest(signature, expected)


def _delivery_key(request: Request) -> str | None:
    """Hashed, so that a key of any length takes the same room."""
    key = request.headers.get("idempotency-key") or request.headers.get("x-github-delivery")
    return sha256(key.encode()).hexdigest()[:32] if key else None
