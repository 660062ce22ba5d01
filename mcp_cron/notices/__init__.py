"""Telling the user of results, questions, failures, reminders and problems.

A notice is a record in the agenda. `runs.notice_causes` writes it in the step that causes it, and
`outbox` hands it to one sender at a time. Those two, `wording` and `masking` are pure rules.
`calls` applies the rules to a store, and a `sender`, in any process, takes each notice to its
`channels`.
"""
