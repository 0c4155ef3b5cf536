"""Training from SeaweedFS behind 20 ms of delay, with a scratch size of a quarter of the data.

Every side reads the same JPEG bytes (see `photos`), in about 64 files of 8 MB, and gives shuffled uint8
batches of 256 under `RandomResizedCrop(224)` and a flip, on all cores. The server and the proxy that delays
and counts its answers share those cores. Each job is a fresh process, with its imports done and its scratch
folder empty, and is timed from opening the dataset. The rows that it gave are checked.

Each side reads a first epoch in each of its settings (see `peers/`), while its scratch folder is watched. sd
and the fastest peer then take two more turns, and the median counts. The first batch is timed in every
setting, and a peer's fastest counts. The four nodes run one after another.
"""

import os
import statistics
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from benchmarks import streaming_order
from benchmarks.harness import Row
from benchmarks.peers.jobs import BATCH, CORES
from benchmarks.photos import bench_photos
from benchmarks.streaming_readers import Contest, Reader

FILES, FILE_SIZE, DELAY, NODES = 64, 8_000_000, 0.02, 4


def run(scratch: Path) -> Iterator[Row]:
    yield from streaming_order.classes(scratch / "labels")
    yield streaming_order.memory(scratch / "labels")
    # As many photos as fill the files, in whole batches for each node.
    each = statistics.mean(path.stat().st_size for path in bench_photos(512).folder.glob("*/*.jpg"))
    rows = NODES * BATCH * round(FILES * FILE_SIZE / each / (NODES * BATCH))
    photos, about = bench_photos(rows)
    with ExitStack() as stack:
        contest = Contest(stack, scratch, photos, FILE_SIZE, DELAY)
        trials = Trials(contest, rows, scratch)
        yield from trials.epochs(about)
        yield trials.first_batch("at the start", resumed=False)
        yield trials.first_batch("after a resume in mid-epoch", resumed=True)
        yield trials.nodes()


class Trials:
    def __init__(self, contest: Contest, rows: int, folder: Path) -> None:
        self.contest, self.rows, self.readers = contest, rows, contest.readers
        self.states = {reader: folder / f"{number}.state" for number, reader in enumerate(self.readers)}
        self.before_state: dict[Reader, set[int]] = {}

    def check(self, reader: Reader, rows: list[int]) -> None:
        if sorted(rows) != list(range(self.rows)):
            raise RuntimeError(f"{reader.name} gave {len(rows)} rows, {len(set(rows))} of all {self.rows}")

    def epochs(self, about: str) -> Iterator[Row]:
        ours, local, half = self.readers[0], self.contest.local, self.rows // BATCH // 2
        times: dict[Reader, list[float]] = {reader: [] for reader in [local, *self.readers]}

        def epoch(reader: Reader, **job: object) -> list[int]:
            seconds, rows = reader.read(**job)
            self.check(reader, rows)
            times[reader].append(seconds)
            return rows

        peaks, fetched = {}, {}
        for reader in self.readers:
            # For its imports.
            reader.read(steps=1)
            self.contest.proxy.reset()
            with _sizes_of(reader.scratch) as sizes:
                rows = epoch(reader, save=(half, self.states[reader]))
            self.before_state[reader] = set(rows[: half * BATCH])
            peaks[reader], fetched[reader] = max(sizes) / reader.size, self.fetched(reader)
        rival = min(self.readers[1:], key=times.get)
        for reader in [local, *[ours, local, rival] * 2]:
            epoch(reader)

        rates = {reader: self.rows / statistics.median(seen) for reader, seen in times.items()}
        best = _best({reader: rates[reader] for reader in self.readers}, max)
        detail = _listed(best, "{:,.0f} rows/s", settings=True) + f"; {CORES} cores; {about}"
        fastest = max(rates[reader] for reader in self.readers[1:])
        yield Row("an epoch of photo crops, against the faster peer", rates[ours] / fastest, 1.5, detail)
        detail = f"{rates[ours]:,.0f} against {rates[local]:,.0f} rows/s; the server shares the cores"
        share = 100 * rates[ours] / rates[local]
        yield Row("the same epoch, against our own from a local disk", share, 85, detail, "%")
        detail = _listed(_best(peaks, min), "{:.2f}x") + f"; a limit of {ours.size / 1e6:.0f} MB"
        yield _size_row("peak size of the scratch folder, against its limit", peaks[ours], 1, detail)
        detail = _listed(_best(fetched, min), "{:.2f}x")
        yield _size_row(
            "bytes fetched in an epoch by one node, against the split", fetched[ours], None, detail
        )

    def first_batch(self, when: str, resumed: bool) -> Row:
        times: dict[Reader, list[float]] = {reader: [] for reader in self.readers}
        for reader in self.readers * 3:
            seconds, rows = reader.read(steps=1, resume=self.states[reader] if resumed else None)
            if resumed and self.before_state[reader] & set(rows):
                raise RuntimeError(f"{reader.name} gave rows again after a resume")
            times[reader].append(seconds)
        best = _best({reader: statistics.median(seen) for reader, seen in times.items()}, min)
        ours, *theirs = best.values()
        detail = _listed(best, "{:.2f} s", settings=True)
        return Row(f"the first batch {when}, against the faster peer", min(theirs) / ours, 1, detail)

    def nodes(self) -> Row:
        shares = {}
        for reader in {reader.name: reader for reader in self.readers}.values():
            self.contest.proxy.reset()
            self.check(reader, [row for rank in range(NODES) for row in reader.read(node=(rank, NODES)).rows])
            shares[reader] = self.fetched(reader)
        files = [sum(size > FILE_SIZE / 10 for size in sizes) for sizes in self.contest.stored.values()]
        detail = _listed(shares, "{:.2f}x") + "; from {}, {} and {} files".format(*files)
        work = "bytes fetched in an epoch by four nodes together, against the split"
        return _size_row(work, shares[self.readers[0]], 1.2, detail)

    def fetched(self, reader: Reader) -> float:
        return self.contest.proxy.bytes / sum(self.contest.stored[reader.name])


def _size_row(work: str, value: float, target: float | None, detail: str) -> Row:
    return Row(work, value, target, detail, lower_is_better=True, timed=False)


def _best(figures: dict[Reader, float], pick: Callable) -> dict[Reader, float]:
    """Each library in its best setting."""
    names = dict.fromkeys(reader.name for reader in figures)
    chosen = [pick((each for each in figures if each.name == name), key=figures.get) for name in names]
    return {reader: figures[reader] for reader in chosen}


def _listed(figures: dict[Reader, float], form: str, settings: bool = False) -> str:
    return "; ".join(
        f"{reader.name} {form.format(figure)}" + f" ({reader.setting})" * settings
        for reader, figure in figures.items()
    )


@contextmanager
def _sizes_of(folder: Path) -> Iterator[list[int]]:
    """The peaks of the bytes in a folder, which is looked at every 50 ms."""
    sizes, done = [0], threading.Event()

    def size() -> int:
        files = [Path(parent, name).lstat() for parent, _, names in os.walk(folder) for name in names]
        return sum({file.st_ino: file.st_size for file in files}.values())

    def watch() -> None:
        while not done.wait(0.05):
            with suppress(FileNotFoundError):
                # One look can count both a file that then leaves and the one that takes its place.
                if (seen := size()) > max(sizes):
                    sizes.append(min(seen, size()))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield sizes
    finally:
        done.set()
        watcher.join()
