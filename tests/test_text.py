import pytest

from mcp_cron.text import one_line, printable


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2Jgone", r"\x1b[2Jgone"),
        ("\x9b31m\x07", r"\x9b31m\x07"),
        ("safe\rfake", r"safe\rfake"),
        ("a\u202eb\udcff", r"a\u202eb\udcff"),
        ("one\r\n\ttwo\n", "one\n\ttwo\n"),
        ("[bold]日本語 👩\u200d💻", "[bold]日本語 👩\u200d💻"),
    ],
)
def test_what_a_terminal_would_obey_is_spelled_out(text, shown):
    assert printable(text) == shown


def test_one_line_has_no_break_of_any_kind():
    assert one_line(" a\r\nb\tc\u2028d\x85e\x1b ") == r"a b c d e\x1b"
