"""What is particular to each agent host: its configuration, its headless turn, its hooks.

Each host is one module that declares a `Host`, and one line in `registry`. What they share is in
`headless` (turns), `install` (configuration files) and `wake` (hooks).
"""
