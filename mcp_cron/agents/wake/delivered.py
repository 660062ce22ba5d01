"""The turns that a hook has begun in open conversations, which are scheduled turns too.

Such a turn has no variable to mark it, so the hook notes it under its conversation's id.
"""

from dataclasses import replace

from mcp_cron.agenda.caller import Caller
from mcp_cron.agents.wake.call import Note, notes_folder

FOLDER = "delivered"


def delivered_event(conversation: str) -> Note:
    """The note of the event that a conversation is working on, if it is."""
    return Note(conversation, folder=FOLDER)


def with_delivered_turn(caller: Caller) -> Caller:
    """The caller as a scheduled turn, if its conversation is working on a delivered prompt."""
    if caller.turn or not caller.local or not any(notes_folder(FOLDER).glob("*")):
        return caller
    from mcp_cron.agents.wake.origins import identified  # it imports every host

    conversation = identified(caller).conversation
    event_id = delivered_event(conversation).read() if conversation else ""
    return replace(caller, in_scheduled_turn=True, turn=event_id) if event_id else caller
