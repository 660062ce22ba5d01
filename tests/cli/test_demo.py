import os
import subprocess

from tests.support.programs import MCP_CRON


def test_the_demo_shows_the_turn_and_leaves_no_trace_whatever_the_settings(tmp_path):
    settings = {
        "MCP_CRON_STORE": str(tmp_path / "real store"),
        "MCP_CRON_DISABLED": "1",
        "MCP_CRON_TRANSPORT": "http",
        "MCP_CRON_MAX_JOBS": "none",
        **dict.fromkeys(["HOME", "TMPDIR", "TEMP", "XDG_DATA_HOME"], str(tmp_path)),
    }
    demo = subprocess.run(
        [MCP_CRON, "demo"],
        env=os.environ | settings,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (demo.returncode, demo.stderr) == (0, "")
    assert "[Scheduled] Check whether the build has finished" in demo.stdout
    assert "done at " in demo.stdout
    assert demo.stdout.endswith("mcp-cron setup\n")
    assert list(tmp_path.iterdir()) == []
