"""The English that the readers and writers of times share, whatever the process's locale."""

MONTHS = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)
WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")


def _numbered(names: tuple[str, ...], first: int) -> dict[str, int]:
    return {
        spelling.lower(): number
        for number, name in enumerate(names, first)
        for spelling in (name, name[:3])
    }


MONTH_NUMBERS = _numbered(MONTHS, 1) | {"sept": 9}
WEEKDAY_NUMBERS = _numbered(WEEKDAYS, 0) | {"tues": 2, "thur": 4, "thurs": 4}
