"""Stores make a rule's step atomic. None of them knows a rule."""
