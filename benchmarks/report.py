"""Keeps the current figures in `results.json`, and draws the tables and the chart of the docs from them."""

import json
import math
import os
import platform
import re
import sys
from dataclasses import asdict
from html import escape
from pathlib import Path

import psutil

from benchmarks.harness import PROJECT, Row

RESULTS = PROJECT / "benchmarks" / "results.json"
PAGE = PROJECT / "docs" / "performance.md"
CHART = PROJECT / "docs" / "performance.svg"
_FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)


def record(topic: str, rows: list[Row]) -> None:
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    method = " ".join(
        (sys.modules[f"benchmarks.bench_{topic}"].__doc__ or "").strip().split("\n\n")[0].split()
    )
    results[topic] = {"hardware": _hardware(), "about": method, "rows": [asdict(row) for row in rows]}
    RESULTS.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")
    publish(results)


def publish(results: dict) -> None:
    topics = {topic: [Row(**row) for row in result["rows"]] for topic, result in sorted(results.items())}
    lines = []
    for topic, rows in topics.items():
        module = f"[bench_{topic}.py](../benchmarks/bench_{topic}.py)"
        lines += [
            f"### {topic.replace('_', ' ').capitalize()}",
            "",
            f"{results[topic]['about']} Method: {module}. On {results[topic]['hardware']}.",
            "",
        ]
        lines += ["| Work | Measured | Target | | Both sides |", "| --- | ---: | --- | --- | --- |"]
        lines += [
            f"| {row.work} | {row.figure} | {row.goal} | {row.verdict} | {row.detail} |" for row in rows
        ]
        lines.append("")
    PAGE.write_text(_FIGURES.sub(lambda _: "\n".join(lines), PAGE.read_text()))
    CHART.write_text(_chart([row for rows in topics.values() for row in rows if row.margin is not None]))


def _hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = round(psutil.virtual_memory().total / 2**30)
    processor = model[1] if model else platform.processor()
    return f"{os.cpu_count()} cores of {processor}, {memory} GiB, Python {platform.python_version()}"


def _chart(rows: list[Row]) -> str:
    """A bar for each row that has a target: how far past it, or short of it, on a log scale."""
    axis, per_doubling, step = 700, 60, 19
    height = step * len(rows) + 70
    shapes = [f'<rect width="1000" height="{height}" fill="white"/>']
    for doublings in range(-1, 5):
        x, label = axis + doublings * per_doubling, "target" if doublings == 0 else f"{2**doublings:g}x"
        colour = "#333" if doublings == 0 else "#ddd"
        shapes.append(f'<path d="M{x} 46V{height - 10}" stroke="{colour}"/>')
        shapes.append(f'<text x="{x}" y="40" text-anchor="middle">{label}</text>')
    shapes.append(
        '<text x="10" y="22" font-weight="bold">Margin over each target (further right is better)</text>'
    )
    for number, row in enumerate(rows):
        y, reach = 52 + step * number, per_doubling * min(max(math.log2(row.margin), -1), 4)
        work = row.work.replace("`", "")
        work = work if len(work) <= 100 else work[:99] + "…"
        colour = {"met": "#2b6cb0", "level": "#888", "MISSED": "#c05621"}[row.verdict]
        shapes.append(f'<text x="630" y="{y + 11}" text-anchor="end">{escape(work)}</text>')
        bar = f'x="{axis + min(reach, 0):.1f}" y="{y}" width="{abs(reach):.1f}" height="13"'
        shapes.append(f'<rect {bar} fill="{colour}"/>')
        shapes.append(f'<text x="{axis + max(reach, 0) + 4:.1f}" y="{y + 11}">{escape(row.figure)}</text>')
    font = 'font-family="sans-serif" font-size="11"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1000 {height}" {font}>'
    return "\n".join([opening, *shapes, "</svg>\n"])
