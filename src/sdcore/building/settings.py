"""How a build runs, as opposed to what it stores."""

from dataclasses import dataclass

from sdcore.errors import UsageError
from sdcore.events import Report, silent

DEFAULT_SHARD_SIZE = 256 << 20


@dataclass(frozen=True)
class RunSettings:
    shard_size: int | None = None
    workers: int | None = None
    on_error: str = "fail"
    force: bool = False
    ray: str | None = None
    report: Report = silent

    def __post_init__(self) -> None:
        if self.on_error not in ("fail", "skip"):
            raise UsageError(f"--on-error is {self.on_error!r}", "choose fail or skip")
        for flag, number in [("workers", self.workers), ("shard-size", self.shard_size)]:
            if number is not None and number < 1:
                raise UsageError(f"--{flag} is {number}", "give a number of 1 or more")

    @property
    def skips_errors(self) -> bool:
        return self.on_error == "skip"
