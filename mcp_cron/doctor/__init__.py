"""What `doctor` examines besides `problems`: this machine's files, programs and services.

Each module of `machine/` is a diagnosis, and is found by being in that folder.
"""
