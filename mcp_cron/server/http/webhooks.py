"""`POST /hooks/JOB_ID`, and how each kind of sender proves that it has the secret."""

import binascii
import hmac
import re
import time
from base64 import b64decode, b64encode
from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from secrets import token_hex
from urllib.parse import unquote_to_bytes

import anyio
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mcp_cron.agenda.limits import NAME_CHARACTERS, PAYLOAD_BYTES
from mcp_cron.errors import CronError
from mcp_cron.server.concurrency_limits import in_lane
from mcp_cron.server.http.auth import FAILURES_A_MINUTE, address_of, bearer_of
from mcp_cron.server.http.refusals import RateLimit, refusal, too_many, unavailable
from mcp_cron.service.service import Service
from mcp_cron.service.webhooks import UNKNOWN
from mcp_cron.text import cut

Headers = Mapping[str, str]
# More than a whole payload, even if form encoding has made each of its bytes three.
KEPT_BYTES = 4 * PAYLOAD_BYTES
TIMESTAMP_TOLERANCE_SECONDS = 300  # as in the Standard Webhooks libraries
FORM_FIELD = b"payload="
EVENT_NAME_HEADERS = ("x-github-event", "x-gitlab-event", "x-event-key")  # the last is Bitbucket's
PINGS = {"x-github-event": "ping", "x-event-key": "diagnostics:ping"}
THREADS = 16  # of their own, since anybody can call


class WebhookCall:
    """One request to a webhook.

    Its body is hashed as it arrives and only the start is kept, since anybody can send one. That is
    why no library checks the signatures: they all need the whole body.
    """

    def __init__(self, headers: Headers, bearer: str, secret: str) -> None:
        self._headers = headers
        self._bearer = bearer
        self._secret = secret
        self._start = b""
        self._hub_mac = hmac.new(secret.encode(), digestmod=sha256)
        self._standard_mac = _standard_mac(headers, secret)

    def feed(self, chunk: bytes) -> None:
        """Take in the next piece of the body."""
        self._start += chunk[: KEPT_BYTES - len(self._start)]
        self._hub_mac.update(chunk)
        if self._standard_mac:
            self._standard_mac.update(chunk)

    def has_secret(self) -> bool:
        """Whether the request proves, in any sender's way, that it has the secret."""

        def header(name: str) -> str:
            return self._headers.get(name, "")

        hub_signature = f"sha256={self._hub_mac.hexdigest()}"
        proofs = [
            (self._bearer, self._secret),
            (header("x-gitlab-token"), self._secret),
            (header("x-hub-signature-256").lower(), hub_signature),  # GitHub
            (header("x-hub-signature").lower(), hub_signature),  # Bitbucket
        ]
        if self._standard_mac:
            signature = f"v1,{b64encode(self._standard_mac.digest()).decode()}"
            signatures = _standard_header(self._headers, "signature").split()
            proofs += [(offered, signature) for offered in signatures]
        return any(hmac.compare_digest(given.encode(), right.encode()) for given, right in proofs)

    def is_ping(self) -> bool:
        """Whether the sender is only testing the address."""
        return any(self._headers.get(name) == value for name, value in PINGS.items())

    def payload(self) -> str:
        """The start of the body, as text."""
        body = self._start
        if "x-github-event" in self._headers and body.startswith(FORM_FIELD):  # GitHub's default
            body = unquote_to_bytes(body.removeprefix(FORM_FIELD).replace(b"+", b" "))
        return body.decode(errors="replace")

    def event_name(self) -> str | None:
        """What happened, which GitHub and Bitbucket say only in a header."""
        name = next(filter(None, map(self._headers.get, EVENT_NAME_HEADERS)), None)
        return name and cut(name, NAME_CHARACTERS)

    def delivery_key(self) -> str | None:
        """The sender's id for this delivery, hashed so that any takes the same room."""
        delivery_id = self._delivery_id()
        return sha256(delivery_id.encode()).hexdigest()[:32] if delivery_id else None

    def _delivery_id(self) -> str | None:
        headers = self._headers
        if _standard_header(headers, "signature") and _standard_header(headers, "id"):
            return _standard_header(headers, "id")  # first, because it is signed
        for name in ("idempotency-key", "x-github-delivery", "x-request-uuid"):
            if headers.get(name):
                return headers[name]
        if uuid := headers.get("x-gitlab-event-uuid"):  # shared by events that cause one another
            return f"{uuid} {sha256(self._start).hexdigest()}"
        # Bitbucket Data Center's. From others, it may be one trace's id on many calls.
        return headers.get("x-request-id") if "x-hub-signature" in headers else None


def _standard_header(headers: Headers, name: str) -> str:
    """One of the three headers of Standard Webhooks, which Svix sends under its own name."""
    return headers.get(f"webhook-{name}") or headers.get(f"svix-{name}", "")


def _standard_mac(headers: Headers, secret: str) -> hmac.HMAC | None:
    """The start of a Standard Webhooks signature, if the request claims a recent one."""
    message_id, timestamp = _standard_header(headers, "id"), _standard_header(headers, "timestamp")
    if not (message_id and re.fullmatch(r"[0-9]{1,12}", timestamp)):
        return None
    if abs(time.time() - int(timestamp)) > TIMESTAMP_TOLERANCE_SECONDS:
        return None
    try:
        key = b64decode(secret.removeprefix("whsec_") + "==")
    except binascii.Error:  # version 0.1 made secrets in the URL-safe alphabet
        return None
    return hmac.new(key, f"{message_id}.{timestamp}.".encode("latin-1"), sha256)


class Webhooks:
    """Checks the calls to webhooks, and makes their events."""

    def __init__(self, service: Service, calls_a_minute: int) -> None:
        self._service = service
        self._calls = RateLimit(calls_a_minute)  # by job, counting only those with its secret
        self._failures = RateLimit(FAILURES_A_MINUTE)
        self._pool = anyio.CapacityLimiter(THREADS)

    async def receive(self, request: Request) -> Response:
        job_id = cut(request.path_params["job_id"].lower(), NAME_CHARACTERS)
        try:
            return await self._receive(request, job_id)
        except CronError as error:
            return self._refuse(request, job_id, error)

    async def _receive(self, request: Request, job_id: str) -> Response:
        in_thread = partial(in_lane, (Webhooks, job_id), pool=self._pool)
        # An unknown job gets a secret that nobody has, so that it is refused in the same way.
        secret = await in_thread(self._service.webhooks.secret, job_id) or token_hex()
        call = WebhookCall(request.headers, bearer_of(request), secret)
        async for chunk in request.stream():
            call.feed(chunk)
        if not call.has_secret():
            return self._unauthorized(request, job_id)
        if seconds := self._calls.spend(job_id):
            return too_many("This webhook has gone over --max-hook-requests.", seconds)
        if call.is_ping():
            return JSONResponse({"event_id": None})
        event_id = await in_thread(
            self._service.webhooks.receive,
            job_id,
            secret,
            call.payload(),
            call.delivery_key(),
            call.event_name(),
        )
        return JSONResponse({"event_id": event_id}, 202)

    def _unauthorized(self, request: Request, job_id: str) -> Response:
        if seconds := self._failures.spend((address_of(request), job_id)):
            return too_many("Too many requests with a wrong secret.", seconds)
        challenge = {"WWW-Authenticate": 'Bearer realm="mcp-cron"'}
        return refusal(401, "not_allowed", UNKNOWN, challenge)

    def _refuse(self, request: Request, job_id: str, error: CronError) -> Response:
        match error.code:
            case "not_found":
                return self._unauthorized(request, job_id)
            case "limit_reached":
                return too_many(error.message)
            case "not_allowed":
                return unavailable(error.message, error.code)
            case _:  # the message says where the store is, and the caller may be anybody
                return unavailable("The store cannot be used just now.", error.code)
