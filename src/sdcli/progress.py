"""Progress on stderr: bars in a terminal, and in a log a line now and then."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sdcli.output import plain, size
from sdcore.events import Caution, Event, Notice, Progress, Report

_LOG_SECONDS = 30


def _amount(count: float, unit: str) -> str:
    return size(int(count)) if unit == "bytes" else f"{count:,.0f} rows"


def _figures(event: Progress, rate: float | None) -> str:
    done = _amount(event.done, event.unit)
    if event.total:
        done = f"{done.removesuffix(' rows')}/{_amount(event.total, event.unit)}"
    return f"{done}  {_amount(rate, event.unit)}/s" if rate else done


def _line(notice: Notice) -> str:
    return "warning: " * isinstance(notice, Caution) + plain(notice.text, lines=True)


def _cautions_only(event: Event) -> None:
    if isinstance(event, Caution):
        print(_line(event), file=sys.stderr, flush=True)


class _Log:
    def __init__(self) -> None:
        self._first: dict[str, tuple[float, int]] = {}
        self._last_line = time.monotonic()

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            print(_line(event), file=sys.stderr, flush=True)
            return
        now = time.monotonic()
        began, done_then = self._first.setdefault(event.task, (now, event.done))
        if now - self._last_line >= _LOG_SECONDS and event.done > done_then:
            self._last_line, rate = now, (event.done - done_then) / (now - began)
            left = (
                f"  {timedelta(seconds=round(max(event.total - event.done, 0) / rate))} left"
                if event.total
                else ""
            )
            self(Notice(f"{event.task}: {_figures(event, rate)}{left}"))


@contextmanager
def _bars() -> Iterator[Report]:
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    bars = progress.Progress(
        progress.TextColumn(
            "{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=24)
        ),
        progress.BarColumn(bar_width=12),
        progress.TextColumn("{task.fields[figures]}", markup=False),
        progress.TimeRemainingColumn(compact=True),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    tasks: dict[str, progress.Task] = {}

    def report(event: Event) -> None:
        if isinstance(event, Notice):
            bars.console.print(_line(event), markup=False, highlight=False, emoji=False)
            return
        if event.task not in tasks:
            bars.start()
            bars.add_task(plain(event.task), figures="", total=event.total, completed=event.done)
            tasks[event.task] = bars.tasks[-1]
        task = tasks[event.task]
        unfinished = event.done != event.total
        bars.update(
            task.id,
            completed=event.done,
            total=event.total,
            figures=_figures(event, task.speed),
            visible=unfinished,
        )

    try:
        yield report
    finally:
        bars.stop()


@contextmanager
def reporting(quiet: bool) -> Iterator[Report]:
    if quiet or not sys.stderr.isatty():
        yield _cautions_only if quiet else _Log()
    else:
        with _bars() as report:
            yield report
