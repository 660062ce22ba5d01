"""Tool calls that go on record: before they are sent, and again when they are answered."""

from itertools import count

from torture.history import labels_in
from torture.wire import tool_request

PROSE = {"note", "message", "warnings", "description", "result"}


class Session:
    def __init__(self, wire, recorder):
        self._wire = wire
        self._recorder = recorder
        self._numbers = count(1)
        self.refusal = None  # the code of the last call's refusal

    def call(self, tool, **arguments):
        """The result, or None for a refusal. Raises ConnectionError if the server has gone."""
        number = next(self._numbers)
        self._recorder.write("call", number=number, tool=tool, arguments=_brief(arguments))
        try:
            reply = self._wire.ask(tool_request(tool, **arguments))
        except TimeoutError:
            self._recorder.write("complaint", about="hang", text=f"{tool} was never answered")
            raise
        result, refusal = read_reply(reply)
        self.refusal = refusal and refusal.partition(":")[0]
        self._recorder.write("answer", number=number, result=_brief(result), refusal=refusal)
        return result

    def list_all(self, tool, field, **filters):
        page = self.call(tool, limit=100_000, **filters)
        return page and page[field]


def read_reply(reply):
    """The result and the refusal, one of which is None."""
    if "result" not in reply:
        return None, str(reply)
    if reply["result"].get("isError"):
        return None, reply["result"]["content"][0]["text"]
    return reply["result"]["structuredContent"], None


def _brief(value):
    if isinstance(value, list):
        return [_brief(item) for item in value]
    if isinstance(value, dict):
        brief = {k: _brief(v) for k, v in value.items() if k not in PROSE and v is not None}
        if value.get("message"):
            brief["labels"] = labels_in(value["message"])
        if value.get("result"):
            brief.setdefault("result_bytes", len(value["result"]))
        return brief
    return value
