"""`python -m benchmarks [TOPIC...]` measures; with `--record` it also rewrites the figures in the docs."""

import argparse
import importlib
import pkgutil
import tempfile
from pathlib import Path

import benchmarks
from benchmarks.harness import KEPT
from benchmarks.report import record


def main() -> None:
    modules = [info.name for info in pkgutil.iter_modules(benchmarks.__path__)]
    known = [name.removeprefix("bench_") for name in modules if name.startswith("bench_")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--record", action="store_true", help="write the rows to docs/performance.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(known):
        parser.error(f"unknown topics: {', '.join(sorted(unknown))}")
    KEPT.mkdir(exist_ok=True)
    for topic in arguments.topics or known:
        print(f"== {topic}", flush=True)
        module, rows = importlib.import_module(f"benchmarks.bench_{topic}"), []
        # Beside the checkout rather than in /tmp, which may be memory.
        with tempfile.TemporaryDirectory(dir=KEPT, prefix="scratch-") as scratch:
            for row in module.run(Path(scratch)):
                rows.append(row)
                print(
                    f"{row.verdict:>6}  {row.figure:>9} {row.goal:>18}  {row.work}: {row.detail}", flush=True
                )
        if arguments.record:
            record(topic, rows)


if __name__ == "__main__":
    main()
