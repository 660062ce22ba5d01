"""A webhook job on a real HTTP server, and calls to it."""

import hmac

from tests.support.http import bearer


class Hook:
    def __init__(self, owner, name="hook"):
        self.owner = owner
        made = owner.tool(
            "schedule_trigger", prompt="Look at it", source="webhook", name=name, durable=True
        )
        self.path, self.secret = made["webhook_path"], made["webhook_secret"]

    def post(self, body=b"", headers=None):
        """With none of the owner's headers."""
        request = self.owner.build_request("POST", self.path, content=body)
        del request.headers["Authorization"]
        request.headers.update(headers or {})
        return self.owner.send(request)

    def call(self, body=b"", headers=None):
        return self.post(body, bearer(self.secret) | (headers or {}))

    def events(self):
        return self.owner.tool("claim_events", max_events=50)["events"]


def signed(secret, body):
    return {"X-Hub-Signature-256": f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"}
