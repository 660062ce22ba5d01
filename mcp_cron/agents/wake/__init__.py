"""Bringing a due event into an open conversation, from inside the host's own hooks.

A host that is ending a turn takes one more (`hook.add_turn`). An idle one is woken by a hook that
it left running in the background (`waiting`).
"""
