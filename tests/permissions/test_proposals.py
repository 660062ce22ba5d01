"""What a person is offered for a denied call."""

from pathlib import Path

import pytest

from mcp_cron.permissions.grants import Allowance, show_call
from mcp_cron.permissions.proposals import READING_SUBCOMMANDS, propose, typed_rule
from mcp_cron.permissions.rules import Rules

FOLDER = Path("project").absolute()
PULL_REQUESTS = (
    *("gh pr view", "gh pr list", "gh pr diff"),
    *("gh pr checks", "gh pr status", "gh search prs"),
)
READING = """
gh pr view 12 --json title
gh pr list --author @me --state open
gh pr diff 12 --name-only
gh pr checks 12
gh pr status
gh search prs --review-requested=@me
gh pr view 3 --repo ada/mcp-cron
gh  'pr'  "view" 12
gh issue list --label bug
gh issue view 4 --comments
gh run list --limit 5
gh run view 99 --log-failed
gh workflow list
gh release list
gh repo view ada/shop
glab mr list
git status --short
git rev-parse HEAD
git ls-files src
git describe --tags
docker ps -a
docker logs web --tail 50
docker compose ps
gh pr diff 12 | tr -d x
gh pr view 12 && gh pr diff 12; gh pr checks 12 2>&1
cd /code/shop && git status || echo failed
""".strip().splitlines()
EXACT = """
gh pr merge 12 --admin
gh pr close 12
gh pr checkout 12
gh pr review 12 --approve
gh pr viewer
gh pr
gh api repos/ada/shop/pulls
gh auth status
gh run rerun 99
gh release download v1
gh -R ada/shop pr view 12
./gh pr view 12
git log --oneline -5
git diff --stat
git show HEAD
git blame README.md
git grep TODO
git branch -a
git fetch origin
git push origin main
git -C ../other status
git -c core.fsmonitor=x status
npm test
npm run build
npm view react version
npm audit
npx prettier --check .
pip list
docker run --rm alpine ls
docker exec web ls
docker compose up -d
kubectl get pods
kubectl delete pod web
make test
pytest -q
python -m pytest
cargo test
go test ./...
find . -name '*.py'
cat /etc/hosts
head /etc/hosts
grep . /etc/hosts
curl https://example.com
env gh pr view 12
sudo docker ps
timeout 5 gh pr list
xargs gh pr view
sh -c 'gh pr view 12'
GH_PAGER=less gh pr view 12
gh pr view 12 && gh pr merge 12
gh pr diff 12 | sh
gh pr diff 12 | tee review.diff
gh pr list | sort -o list
gh pr diff 12 > review.diff
gh pr view $(cat number)
gh pr list & rm notes
cat /data/mcp-cron/notes
""".strip().splitlines()
OUR_OWN = """
mcp-cron list
/home/ada/.local/bin/mcp-cron allow 3f2a --always --yes
C:\\Tools\\MCP-Cron.exe list
env -u MCP_CRON_EVENT_ID mcp-cron try reviews
sudo mcp-cron cancel other
uvx mcp-cron@latest list
python -m mcp_cron list
python -mmcp_cron list
sh -c 'mcp-cron list'
m'cp'-c\\ron list
gh pr list && mcp-cron list
echo $(mcp-cron list)
""".strip().splitlines()


def shell(line):
    return {"tool": "Bash", "input": {"command": line}}


def proposed(call):
    return propose(call, FOLDER, "claude-code")


@pytest.mark.parametrize("line", READING)
def test_a_line_that_only_reads_gets_rules_that_admit_nothing_more(line):
    proposal = proposed(shell(line))
    assert (proposal.calls, proposal.rules.admits_line(line)) == ((), True)
    admitted = [other for other in EXACT if proposal.rules.admits_line(other)]
    assert admitted == []


@pytest.mark.parametrize("end", ["head -200", "jq '.[].number'", "grep -i error | tail -5"])
def test_a_filter_that_could_read_a_file_is_allowed_only_in_that_call(end):
    call = shell(f"gh pr diff 12 2>/dev/null | {end}")
    assert proposed(call) == Allowance(Rules(commands=PULL_REQUESTS), (call,))


@pytest.mark.parametrize("line", EXACT)
def test_any_other_command_gets_the_exact_call(line):
    assert proposed(shell(line)) == Allowance(calls=(shell(line),))


@pytest.mark.parametrize("line", OUR_OWN)
def test_our_own_command_is_never_proposed(line):
    assert not proposed(shell(line))


def test_relatives_are_proposed_together():
    assert PULL_REQUESTS in READING_SUBCOMMANDS
    for command in PULL_REQUESTS:
        assert proposed(shell(f"{command} 12")).rules == Rules(commands=PULL_REQUESTS)


def test_an_edit_gets_that_file_unless_it_could_widen_a_later_turn():
    def edit(name):
        return proposed({"tool": "Write", "input": {"file_path": str(FOLDER / name)}})

    assert edit("docs/notes.md") == Allowance(Rules(files=("docs/notes.md",)))
    assert not edit(".claude/settings.json")
    assert not edit(".git/hooks/pre-commit")


def test_a_servers_tool_gets_that_tool_unless_it_is_ours():
    assert proposed({"tool": "mcp__mail__search", "input": {}}).rules.tools == ("mail/search",)
    assert not proposed({"tool": "mcp__mcp-cron__update_cron", "input": {}})


def test_a_typed_rule_is_read_as_the_configuration_reads_it():
    call = shell("npm test | tail")
    assert typed_rule(" npm  test, tail ", call, "").commands == ("npm test", "tail")
    for mistake in ("", "npm *", "npm test; rm", "uvx mcp-cron"):
        with pytest.raises(ValueError, match=r"empty|wildcard|one command|mcp-cron"):
            typed_rule(mistake, call, "")


def test_all_of_a_call_is_shown_but_the_models_description():
    arguments = {"command": "ls\nrm \u202ea", "description": "Only lists"}
    assert show_call({"tool": "Bash", "input": arguments}) == r"ls\nrm \u202ea"
    assert "/etc" in show_call({"tool": "bash", "input": arguments | {"workdir": "/etc"}})
