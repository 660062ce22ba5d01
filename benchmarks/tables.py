"""Figures as Markdown tables."""


def table(*rows):
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    print(*("| " + " | ".join(map(_cell, line)) + " |" for line in lines), "", sep="\n", flush=True)


def _cell(value):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def goals(*rows):
    """Each row is a title, a figure and the most that it should be. Says whether all are met."""
    judged = [(*row, "met" if row[1] <= row[2] else "missed") for row in rows]
    table(("Measure", "Measured", "Goal, at most", ""), *judged)
    return all(row[1] <= row[2] for row in rows)
