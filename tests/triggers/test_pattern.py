import pytest

from mcp_cron.triggers.pattern import Pattern


@pytest.mark.parametrize(
    ("watched", "changed", "covered"),
    [
        ("notes.md", "notes.md", True),
        ("notes.md", "notes.md.bak", False),
        ("docs", "docs/deep/er/a.txt", True),
        ("docs", "docs/.git/index", False),
        ("docs", "docs/.a.txt.swp", False),
        ("docs", "docsy/a.txt", False),
        ("docs/.git/HEAD", "docs/.git/HEAD", True),
        ("docs/*.md", "docs/a.md", True),
        ("docs/*.md", "docs/deep/a.md", False),
        ("docs/**/*.md", "docs/a.md", True),
        ("docs/**/*.md", "docs/deep/er/a.md", True),
        ("docs/**/*.md", "docs/deep/a.txt", False),
        ("*/index.[ch]", "docs/index.c", True),
        ("**/*.{ts,tsx}", "docs/a.tsx", True),
        ("**/*.{ts,tsx}", "docs/a.js", False),
        ("{src, docs}/{a,b}.md", "docs/b.md", True),
        ("{{project}}/a.md", "{{project}}/a.md", True),
        ("[id]/page.tsx", "[id]/page.tsx", True),
        ("[id]/page.tsx", "i/page.tsx", False),
        ("/".join(["**"] * 40) + "/x", "/".join(["a"] * 40), False),
    ],
)
def test_what_a_path_covers(tmp_path, watched, changed, covered):
    (tmp_path / "docs").mkdir()
    (tmp_path / "[id]").mkdir()
    assert Pattern.of(str(tmp_path / watched)).covers(tmp_path / changed) == covered


@pytest.mark.parametrize(
    ("watched", "folder", "recursive"),
    [
        ("notes.md", ".", False),
        ("docs", "docs", True),
        ("docs/*.md", "docs", False),
        ("docs/**", "docs", True),
        ("not/yet/**", ".", False),
    ],
)
def test_no_more_is_watched_than_needed(tmp_path, watched, folder, recursive):
    (tmp_path / "docs").mkdir()
    pattern = Pattern.of(str(tmp_path / watched))
    assert (pattern.folder, pattern.recursive) == (tmp_path / folder, recursive)
