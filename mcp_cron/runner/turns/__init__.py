"""Running one turn: its check, its program and process, its log and its memory."""
