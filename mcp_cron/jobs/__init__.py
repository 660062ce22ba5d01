"""Making and changing jobs. Nothing here does I/O.

Every front end produces a `JobSpec` (spec.py): the tools and `edit` in updating.py, and job files
in `jobfiles`. creating.py makes a job of one, and editing.py replaces a job's. requests.py checks
the arguments that a spec is made from, and settings.py writes them out again.
"""
