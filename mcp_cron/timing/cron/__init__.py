"""Cron expressions: reading them, finding their times, and putting them in English."""
