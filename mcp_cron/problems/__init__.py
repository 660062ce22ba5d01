"""Decides what is wrong and words the remedy, for `doctor`, `list`, the tools, the dashboard and
notices alike.

Each module of `diagnoses/` is a pure function of a `Situation`, and is found by being in that
folder. The diagnoses that look at this machine are in the package `doctor`.
"""
