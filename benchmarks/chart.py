"""A panel of bars for each measure."""

from matplotlib.figure import Figure


def draw(figures, highlight, path):
    figure = Figure(figsize=(11, 6), layout="constrained")
    figure.suptitle("Shorter is better")
    for panel, (title, values) in zip(figure.subplots(3, 2).flat, figures.items(), strict=True):
        colours = ["#2563eb" if name == highlight else "#a3aab5" for name in values]
        bars = panel.barh(list(values), list(values.values()), color=colours)
        panel.bar_label(bars, fmt="{:,.1f}", padding=4)
        panel.set_title(title, loc="left", fontsize=11, fontweight="bold")
        panel.set_xticks([])
        panel.margins(x=0.18)
        panel.invert_yaxis()
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=100)
