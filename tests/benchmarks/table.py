"""The benchmark's rows, as a Markdown table and as JSON."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    work: str
    who: str
    is_peer: bool
    amount: float
    unit: str
    seconds: float
    host_mib: int | None
    gpu_mib: int | None
    note: str

    @property
    def rate(self) -> float:
        return self.amount / self.seconds


def format_quantity(value: float, unit: str) -> str:
    """Such as "4.1 GB" or "30 k mazes"."""
    space = " " if len(unit) > 1 and unit[0].islower() else ""
    for power, prefix in ((12, "T"), (9, "G"), (6, "M"), (3, "k")):
        if value >= 0.9995 * 10**power:
            return f"{value / 10**power:.3g} {prefix}{space}{unit}"
    return f"{value:.3g} {unit}"


def speed_up(row: Row, rows: list[Row]) -> float | None:
    """Our rate over that of the fastest peer at the same work."""
    peers = [other.rate for other in rows if other.is_peer and other.work == row.work]
    return row.rate / max(peers) if peers and not row.is_peer else None


def line(row: Row, rows: list[Row]) -> str:
    ratio = speed_up(row, rows)
    cells = [
        row.work,
        row.who,
        f"{row.seconds:.3g} s" if row.seconds >= 1 else f"{row.seconds * 1e3:.3g} ms",
        format_quantity(row.rate, f"{row.unit}/s"),
        "" if ratio is None else f"{float(f'{ratio:.3g}'):g}×",
        "" if row.host_mib is None else str(row.host_mib),
        str(row.gpu_mib or ""),
        row.note,
    ]
    return f"| {' | '.join(cells)} |"


def markdown(rows: list[Row]) -> str:
    titles = ["Work", "By", "Time", "Rate", "Against best peer", "Host MiB", "GPU MiB", "Note"]
    head = [f"| {' | '.join(titles)} |", "| --- " * len(titles) + "|"]
    return "\n".join(head + [line(row, rows) for row in rows])


def save(rows: list[Row], path: Path) -> None:
    path.write_text(json.dumps([asdict(row) for row in rows], indent=1))


def load(path: Path) -> list[Row]:
    return [Row(**fields) for fields in json.loads(path.read_text())]
