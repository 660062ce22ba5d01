"""What is particular to each agent host: its configuration, its headless turn, its hooks."""
