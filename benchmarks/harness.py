"""What every benchmark shares. A benchmark module defines `run(scratch: Path) -> Iterator[Row]`."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

PROJECT = Path(__file__).resolve().parents[1]
# Peers' environments and generated inputs, kept between runs and out of git.
KEPT = PROJECT / ".bench"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
# How far a timed figure strays to either side from run to run, on a shared machine.
NOISE = 0.1
_UNTIMED_UNITS = ("MB", "dB")


@dataclass(frozen=True)
class Row:
    """A line of the table. `value` is a ratio (unit "x") or a plain figure; `detail` gives both sides.

    A ratio of sizes is not `timed`, and so has no noise.
    """

    work: str
    value: float
    target: float | None
    detail: str
    unit: str = "x"
    lower_is_better: bool = False
    timed: bool = True

    @property
    def margin(self) -> float | None:
        """1 or more when the target is met."""
        if self.target is None:
            return None
        return self.target / max(self.value, 1e-9) if self.lower_is_better else self.value / self.target

    @property
    def verdict(self) -> str:
        if self.margin is None:
            return ""
        if self.timed and self.unit not in _UNTIMED_UNITS and abs(self.margin - 1) < NOISE:
            return "level"
        return "met" if self.margin >= 1 else "MISSED"

    @property
    def figure(self) -> str:
        return self._in_unit(self.value)

    @property
    def goal(self) -> str:
        if self.target is None:
            return ""
        return f"at {'most' if self.lower_is_better else 'least'} {self._in_unit(self.target)}"

    def _in_unit(self, value: float) -> str:
        number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return number + (self.unit if self.unit in ("x", "%") else f" {self.unit}")


def median_seconds(*contenders: Callable[[], object], rounds: int = 5) -> list[float]:
    """The median time of each contender. They take turns, so that a drift in machine speed hits all alike."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, seen in zip(contenders, times, strict=True):
            start = time.perf_counter()
            contender()
            seen.append(time.perf_counter() - start)
    return [statistics.median(seen) for seen in times]


def psnr(pictures: list[np.ndarray], sources: list[np.ndarray]) -> float:
    errors = [np.mean((a.astype(np.float32) - b) ** 2) for a, b in zip(pictures, sources, strict=True)]
    return float(10 * np.log10(255**2 / np.mean(errors))) if any(errors) else float("inf")


def sd_command(root: Path, *args: object) -> list[str]:
    return [sys.executable, "-m", "sdcli", *map(str, args), "--cache-dir", str(root), "--quiet"]


def sd(root: Path, *args: object) -> None:
    subprocess.run(sd_command(root, *args), check=True, stdout=subprocess.DEVNULL)


def peak_private_mb(command: list[str], together: bool = False) -> float:
    """Run a command; return the most anonymous memory that any one of its processes held, or all together."""
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        try:
            usages = [member.memory_info() for member in [process, *process.children(recursive=True)]]
        except psutil.NoSuchProcess:
            continue
        held = [usage.rss - usage.shared for usage in usages]
        peak = max(peak, sum(held) if together else max(held))
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak / 1e6


@contextmanager
def conversation(name: str, command: list) -> Iterator[Callable[..., str]]:
    """A process that stays alive. The function sends it a line, if given one, and returns its next line."""
    log, pipe = KEPT / f"{name}.log", subprocess.PIPE
    with (
        log.open("w") as errors,
        subprocess.Popen(command, 1, None, pipe, pipe, errors, text=True) as process,
    ):

        def ask(line: str | None = None) -> str:
            if line is not None:
                process.stdin.write(f"{line}\n")
            if not (answer := process.stdout.readline()):
                raise RuntimeError(f"{name} stopped; see {log}")
            return answer

        try:
            yield ask
        finally:
            # Closing its input is not enough: a worker forked meanwhile keeps that open.
            process.terminate()


def peer_python(name: str, *requirements: str, upon: str | None = None) -> Path:
    """The Python of an environment that holds one peer, made at its first use.

    It also sees the packages of the conda environment `upon`.
    """
    folder = KEPT / f"peer-{name}"
    python, stamp = folder / "bin" / "python", folder / "requirements.txt"
    wanted = "\n".join(requirements)
    if not stamp.exists() or stamp.read_text() != wanted:
        base, options = (conda_python(upon), ["--system-site-packages"]) if upon else (sys.executable, [])
        subprocess.run([base, "-m", "venv", *options, folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        stamp.write_text(wanted)
    return python


def conda_python(name: str) -> Path:
    """The Python of an environment that the tests use too."""
    if not (python := PROJECT / ".tools" / name / "bin" / "python").exists():
        raise SystemExit(f"there is no {python}; the `conda` line for {name} in .ci/run makes it")
    return python
