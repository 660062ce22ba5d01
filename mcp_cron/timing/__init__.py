"""Cron expressions, durations, times and zones. Nothing here knows of jobs."""
