"""Serving many clients on one HTTP port. `app.py` shows how the parts fit together."""
