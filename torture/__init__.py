"""Evidence that nothing is lost or doubled under faults. See docs/faults.md."""
