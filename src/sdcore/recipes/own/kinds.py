"""Tells pictures, recordings and videos apart."""

from sdcore.errors import SourceError
from sdcore.features.media import KIND_OF_SUFFIX
from sdcore.features.video.stream import holds_pictures
from sdcore.sources.archives.member import Member

_CLEAR_LEAD = 16
_MOST_BYTES_PROBED = 256 << 20


class KindFinder:
    """The extension decides, except that a video's container may hold only sound, as a browser's WebM does.

    Looking inside costs a millisecond a file, so it stops while videos clearly outnumber recordings.
    """

    def __init__(self) -> None:
        self._lead_of_videos = 0

    def kinds(self, member: Member) -> tuple[str, ...]:
        """Its own kind, then any other among whose files it must fail by name rather than be left out."""
        suffix = member.suffix
        kind = "video" if suffix == ".ts" and _is_transport_stream(member) else KIND_OF_SUFFIX.get(suffix)
        kinds: tuple[str, ...] = (kind,) if kind else ()
        if kind == "video" and self._lead_of_videos < _CLEAR_LEAD:
            kinds = _kinds_by_content(member)
        if kinds:
            self._lead_of_videos += (kinds[0] == "video") - (kinds[0] == "series")
        return kinds


def _kinds_by_content(member: Member) -> tuple[str, ...]:
    if not member.path and member.size > _MOST_BYTES_PROBED:
        return ("video",)
    pictures = holds_pictures(member.path or member.read())
    return {True: ("video",), False: ("series", "video"), None: ("video", "series")}[pictures]


def _is_transport_stream(member: Member) -> bool:
    """TypeScript and the UCR archive's series are `.ts` too, but text. A cut video must fail by name."""
    try:
        head = member.open().read(1024)
    except SourceError:
        return True
    return not head or b"\0" in head or b"\xff" in head
