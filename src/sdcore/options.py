"""The build options that decide what a variant stores."""

from dataclasses import dataclass

from sdcore.errors import UsageError

# Each folder of `sdcore.layouts`, with the name that a manifest gives its layout.
LAYOUTS = {"arrow": "arrow-shards", "lance": "lance-rows", "frames": "lance-video-frames"}
# What --format takes. Frames are asked for as a way to store videos.
FORMATS = tuple(folder for folder in LAYOUTS if folder != "frames")
VIDEO_STORAGES = ("path", "bytes", "frames")
CODECS = ("webp", "jpeg", "raw")


@dataclass(frozen=True)
class StoreOptions:
    """None leaves a choice to the recipe."""

    format: str = "arrow"
    video: str | None = None
    codec: str | None = None
    quality: int | None = None
    resize: int | None = None
    limit: int | None = None
    pipeline: list[dict[str, object]] | None = None

    @property
    def layout(self) -> str:
        return LAYOUTS["frames" if self.video == "frames" else self.format]

    def __post_init__(self) -> None:
        for flag, value, choices in [
            ("format", self.format, FORMATS),
            ("video", self.video, VIDEO_STORAGES),
            ("codec", self.codec, CODECS),
        ]:
            if value is not None and value not in choices:
                raise UsageError(f"--{flag} is {value!r}", f"choose one of {', '.join(choices)}")
        for flag, number in [("resize", self.resize), ("limit", self.limit)]:
            if number is not None and number < 1:
                raise UsageError(f"--{flag} is {number}", "give a number of 1 or more")
        if self.quality is not None and not 1 <= self.quality <= 100:
            raise UsageError(f"--quality is {self.quality}", "give a number from 1 to 100")
