"""The store for any number of equal servers on one PostgreSQL database."""
