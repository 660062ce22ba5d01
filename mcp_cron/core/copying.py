"""`dataclasses.replace` for records with slots, four times as fast.

The standard one passes every field to the constructor by name, which took a third of the time
of firing a slot.
"""

from dataclasses import fields
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # so that mypy checks the changes
    from dataclasses import replace as replace
else:

    @cache
    def _accessors(shape):
        names = [field.name for field in fields(shape)]
        return attrgetter(*names), [getattr(shape, name).__set__ for name in names]

    def replace(record, /, **changes):
        copy, (values_of, setters) = object.__new__(type(record)), _accessors(type(record))
        for put, value in zip(setters, values_of(record), strict=True):
            put(copy, value)
        for name, value in changes.items():
            object.__setattr__(copy, name, value)
        return copy
