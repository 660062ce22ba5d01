def test_both_clients_work_and_each_event_runs_once(author):
    with author.example("two_clients.py") as example:
        printed, errors = example.communicate()
    assert (example.returncode, errors) == (0, "")
    *turns, summary = printed.splitlines()
    assert sorted(turn.split("'")[1] for turn in turns) == [f"Job {n}" for n in range(1, 7)]
    assert {turn.split()[0] for turn in turns} == {"/mcp", "/sse"}
    assert summary == "6 events, 6 deliveries."
