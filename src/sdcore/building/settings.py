"""How a build runs, as opposed to what it stores."""

from dataclasses import dataclass

from sdcore.arguments import choice, whole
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
        choice("--on-error", self.on_error, ("fail", "skip"))
        for name in ("workers", "shard_size"):
            if (value := getattr(self, name)) is not None:
                vars(self)[name] = whole(f"--{name.replace('_', '-')}", value)

    @property
    def skips_errors(self) -> bool:
        return self.on_error == "skip"
