"""Draws the speed of gpf-bzip2 and lbzip2 against the input size, from the benchmark's JSON."""

import argparse
import math
import re
from html import escape
from pathlib import Path

import table

PANELS = {"Compress": "gpf-bzip2", "Decompress": "gpf-bzip2 -d"}
# The `who` of the rows, with a label and a colour.
SERIES = {
    "gpf-bzip2, auto": ("gpf-bzip2", "#1f6fb5"),
    "lbzip2": ("lbzip2", "#d9730d"),
}
MIN_SIZE, MAX_SIZE = 1e5, 1e9
RATE_STEP = 500e6
PLOT_WIDTH, PLOT_HEIGHT = 300, 220
LEFT_MARGIN, TOP_MARGIN, BOTTOM_MARGIN = 80, 36, 64

Points = list[tuple[float, float]]


def select_points(rows: list[table.Row], command: str, who: str) -> Points:
    """The size and rate of each file-to-file row on Silesia, by ascending size."""
    pattern = rf"commands: {command}, \d+ [kMG]B of Silesia"
    return sorted(
        (row.amount, row.rate)
        for row in rows
        if re.fullmatch(pattern, row.work) and row.who == who and MIN_SIZE <= row.amount <= MAX_SIZE
    )


def format_text(x: float, y: float, content: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(content)}</text>'


def format_line(points: Points, color: str, width: float) -> str:
    coordinates = " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
    return f'<polyline points="{coordinates}" fill="none" stroke="{color}" stroke-width="{width}"/>'


def draw_panel(title: str, left: float, series: dict[str, Points]) -> list[str]:
    step_count = math.ceil(
        max(rate for points in series.values() for _, rate in points) / RATE_STEP
    )
    bottom = TOP_MARGIN + PLOT_HEIGHT

    def project(size: float, rate: float) -> tuple[float, float]:
        fraction = math.log(size / MIN_SIZE, MAX_SIZE / MIN_SIZE)
        return left + fraction * PLOT_WIDTH, bottom - rate / (step_count * RATE_STEP) * PLOT_HEIGHT

    shapes = [format_text(left + PLOT_WIDTH / 2, TOP_MARGIN - 14, title)]
    for step in range(step_count + 1):
        start, end = project(MIN_SIZE, step * RATE_STEP), project(MAX_SIZE, step * RATE_STEP)
        label = f"{step * RATE_STEP / 1e9:g} GB/s"
        shapes += [
            format_line([start, end], "#ddd", 1),
            format_text(left - 8, end[1] + 4, label, "end"),
        ]
    for exponent in range(round(math.log10(MIN_SIZE)), round(math.log10(MAX_SIZE)) + 1):
        label = table.format_quantity(10**exponent, "B")
        shapes.append(format_text(project(10**exponent, 0)[0], bottom + 18, label))
    for who, points in reversed(series.items()):
        shapes.append(format_line([project(*point) for point in points], SERIES[who][1], 2.5))
    return shapes


def draw_chart(rows: list[table.Row]) -> str:
    panel_width = LEFT_MARGIN + PLOT_WIDTH + 24
    width, height = len(PANELS) * panel_width, TOP_MARGIN + PLOT_HEIGHT + BOTTOM_MARGIN
    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    for index, (title, command) in enumerate(PANELS.items()):
        series = {who: select_points(rows, command, who) for who in SERIES}
        shapes += draw_panel(title, index * panel_width + LEFT_MARGIN, series)
    for index, (label, color) in enumerate(SERIES.values()):
        x, y = LEFT_MARGIN + 140 * index, height - 16
        shapes += [
            format_line([(x, y), (x + 24, y)], color, 2.5),
            format_text(x + 30, y + 4, label, "start"),
        ]
    attributes = f'width="{width}" height="{height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {attributes}>', *shapes, "</svg>"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    print(draw_chart(table.load(parser.parse_args().json)))
