"""The steps that change an agenda. Each takes a private copy of it and the time."""
