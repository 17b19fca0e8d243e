"""Draws the README's chart from the performance page. To draw it again: python -m bench.chart"""

import math
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGE = DOCS / "reference/performance.md"
CHART = DOCS / "images/benchmark.svg"

OURS = "lakefs-mount"
PEERS = ("Lance", "deltalake", "DuckDB", "DuckLake", "pyiceberg")
LABELS = {
    "load": "Load Parquet",
    "load_keyed": "Load Parquet, with a key",
    "load_copy": "Load, against a copy that is not read",
    "load_csv": "Load 2 million rows of CSV",
    "upsert_id": "Upsert 1%, integer key",
    "upsert_id_api": "Upsert 1%, integer key, Go API",
    "upsert_token": "Upsert 1%, random string key",
    "upsert_10": "Upsert 10 rows",
    "upsert_10_api": "Upsert 10 rows, Go API",
    "update": "Update 1%",
    "update_keyed": "Update 1%, with a key",
    "delete": "Delete 1%",
    "delete_keyed": "Delete 1%, with a key",
    "read": "First read after a 1% upsert",
    "upsert_read": "Upsert 1%, then read everything",
    "append_1000": "1,000 small commits, Go API",
    "append_1000_command": "1,000 small commits, a command each",
    "append_1000_mount": "1,000 small commits, through the mount",
    "open_old": "Open an old version, Go API",
    "open_old_command": "Open an old version, as a command",
    "open_old_mount": "Open an old version, through the mount",
    "compact": "Compact 1,000 small commits",
}

# In pixels. A bar starts at LEVEL, where both are equally fast, and is at most REACH long.
WIDTH, TOP, ROW, LEVEL, REACH, OUR_TIMES = 880, 92, 24, 460, 140, 720


class Case(NamedTuple):
    name: str
    our_time: str
    fastest_peer: str
    peer_time: str

    @property
    def speed(self) -> float:
        return seconds(self.peer_time) / seconds(self.our_time)


def seconds(time: str) -> float:
    """A run that was cut off, as in "over 30 s", counts as that long."""
    number, unit = time.removeprefix("over ").split()
    return float(number) * {"ms": 0.001, "s": 1}[unit]


def cases_in(page: str) -> list[Case]:
    """Returns every named case in the first table under "Against the peers"."""
    section = page.split("## Against the peers\n")[1]
    table = next(block for block in section.split("\n\n") if block.startswith("|"))
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    cases = []
    for row in rows:
        cells = dict(zip(header, row, strict=True))
        if cells["case"]:
            _, peer = min((seconds(cells[peer]), peer) for peer in PEERS if cells.get(peer))
            cases.append(Case(cells["case"].strip("`"), cells[OURS], peer, cells[peer]))
    return cases


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def draw_row(case: Case, y: int, pixels_per_log: float) -> list[str]:
    length = abs(math.log(case.speed)) * pixels_per_log
    factor = f"{max(case.speed, 1 / case.speed):.1f}×"
    if case.speed < 1:
        left, colour = LEVEL - length, "#d4620a"
        label = text(left - 6, y, factor, 'text-anchor="end"')
    else:
        left, colour = LEVEL, "#0969da"
        label = text(LEVEL + length + 6, y, factor)
    return [
        text(20, y, LABELS[case.name]),
        f'<rect x="{left:.1f}" y="{y - 13}" width="{length:.1f}" height="16" fill="{colour}"/>',
        label,
        text(OUR_TIMES, y, case.our_time, 'text-anchor="end"'),
        text(WIDTH - 20, y, f"{case.fastest_peer} {case.peer_time}", 'text-anchor="end"'),
    ]


def draw(cases: list[Case]) -> str:
    height = TOP + ROW * len(cases)
    pixels_per_log = REACH / max(abs(math.log(case.speed)) for case in cases)
    grey = 'fill="#59636e"'
    title = "Speed against the fastest peer"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
        ' font-family="Helvetica, Arial, DejaVu Sans, sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{title}</title>",
        f'<rect width="{WIDTH}" height="{height}" rx="8" fill="#fff"/>',
        text(20, 30, title, 'font-size="16" font-weight="bold"'),
        text(20, TOP - 26, "5 million rows, 2 cores, log scale", grey),
        text(LEVEL - 8, TOP - 26, "← slower", f'text-anchor="end" {grey}'),
        text(LEVEL + 8, TOP - 26, "faster →", grey),
        text(OUR_TIMES, TOP - 26, OURS, f'text-anchor="end" {grey}'),
        text(WIDTH - 20, TOP - 26, "fastest peer", f'text-anchor="end" {grey}'),
    ]
    for i, case in enumerate(sorted(cases, key=lambda case: -case.speed)):
        lines += draw_row(case, TOP + ROW * i, pixels_per_log)
    lines += [f'<path d="M{LEVEL} {TOP - 40}V{height - 14}" stroke="#59636e"/>', "</svg>"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    CHART.write_text(draw(cases_in(PAGE.read_text(encoding="utf-8"))), encoding="utf-8")
