"""The use cases, shared by the tools, the command line, the runner and the dashboard."""
