"""A durable alarm clock for agents."""
