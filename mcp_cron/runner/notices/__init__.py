"""Telling the user: `notifier` finds what to tell, and each address's `queue` sends it."""
