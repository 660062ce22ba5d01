"""A message for the user. It imports nothing, so that the process that sends it starts quickly."""

from typing import Literal, NamedTuple

Tone = Literal["info", "success", "warning", "failure"]


class Notice(NamedTuple):
    key: str  # the same whenever the same thing is noticed
    title: str
    body: str  # Markdown
    tone: Tone
    footer: tuple[str, ...] = ()  # lines that say what to do next
    rest: str = ""  # where the whole of it is, in case it has to be shortened

    def text(self, most: int | None = None) -> str:
        """In at most so many characters. The body is shortened first, then the footer."""
        whole = "\n\n".join(filter(None, (self.body, "\n".join(self.footer))))
        if most is None or len(whole) <= most:
            return whole
        ends = ("\n".join(self.footer), self.rest)
        end = next((f"…\n\n{it}" for it in ends if it and len(it) < most * 0.6), "…")
        return self.body[: max(0, most - len(end))].rstrip() + end
