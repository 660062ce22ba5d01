"""The records of one identity's agenda, and what follows from them. No I/O, no clock, no MCP."""
