import signal

from tests.support.waiting import until


def test_it_prints_a_due_prompt_reports_it_and_stops_quietly(author):
    with author.example("subscriber.py") as subscriber:
        author.run("add", "Say hello", "--after", "1s")
        assert subscriber.stdout.readline() == "[Scheduled] Say hello\n"
        [run] = until(lambda: author.json("runs", "--status", "done")["runs"])
        subscriber.send_signal(signal.SIGINT)
        assert (subscriber.wait(), subscriber.stderr.read()) == (0, "")
    assert (run["attempts"], run["result"]) == (1, "Printed.")
