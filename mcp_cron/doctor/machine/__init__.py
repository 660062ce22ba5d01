"""Each module has a `diagnose(machine)`, which looks at files or programs, for `doctor`."""
