"""What a copy may do to the names at its destination. `present` is the dataset's splits there."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from sdcore.errors import SdError
from sdcore.events import Notice, Report
from sdcore.store.address import name_key
from sdcore.store.manifest import Manifest, among


def _same_config(first: Manifest, second: Manifest) -> bool:
    return name_key(first.config or "") == name_key(second.config or "")


def _same_variant(first: Manifest, second: Manifest) -> bool:
    return _same_config(first, second) and name_key(first.variant) == name_key(second.variant)


def counterpart(manifest: Manifest, present: Sequence[Manifest]) -> Manifest | None:
    """The same split of the same variant."""
    splits = (each for each in present if name_key(each.split) == name_key(manifest.split))
    return next((each for each in splits if _same_variant(each, manifest)), None)


def as_copied(arriving: Sequence[Manifest], present: Sequence[Manifest]) -> list[Manifest]:
    """The manifests with the fields that depend on what else the destination holds."""
    own = [each for each in present if _same_variant(each, arriving[0])]
    # A new variant is the latest there, whatever the clocks say, so a bare name keeps its meaning.
    latest = max([datetime.now(UTC), *(each.first_built + timedelta(microseconds=1) for each in present)])
    return among(own, arriving, latest)


def check_name_there(
    arriving: Sequence[Manifest], present: Sequence[Manifest], location: object, force: bool, report: Report
) -> None:
    first = arriving[0]
    own = [each for each in present if _same_variant(each, first)]
    origin, contents = first.provenance.origin, {each.content for each in arriving}
    for other in own or [each for each in present if _same_config(each, first)]:
        theirs = other.provenance.origin
        # Each split of a stable-datasets cache has an origin of its own.
        same = theirs == origin or theirs.kind == origin.kind == "foreign" or other.content in contents
        if not same and not force and (counterpart(other, arriving) or not own):
            raise SdError(
                f"under {location}, the name {first.name} already stands for {theirs.location}",
                f"pass --force to copy the one that was built from {origin.location}",
            )
    for other in own:
        alike = all(
            getattr(other, what) == getattr(first, what) for what in ("recipe_version", "options", "schema")
        )
        if not alike and not counterpart(other, arriving):
            report(
                Notice(
                    f"under {location}, the split {other.split} of {other.address} is from another version, "
                    "and will not open together with these"
                )
            )
