"""Which URLs an asset is fetched from, and how a URL is shown."""

import os
import re
from urllib.parse import urlsplit

from sdcore.errors import UsageError
from sdcore.schema import DownloadInfo


def site_mirror() -> str | None:
    base = os.environ.get("SD_MIRROR", "").strip().rstrip("/")
    if base and not base.lower().startswith(("http://", "https://")):
        raise UsageError("SD_MIRROR is not an http or https URL", "for files on a disk, pass --source")
    return base or None


def urls_to_try(info: DownloadInfo) -> list[str]:
    if not (mirror := site_mirror()):
        return list(dict.fromkeys(info.urls))
    mirrored = [
        f"{mirror}/{url.netloc.rpartition('@')[2]}{url.path}{'?' if url.query else ''}{url.query}"
        for url in map(urlsplit, info.urls)
    ]
    return list(dict.fromkeys(mirrored))


def shown_url(url: str) -> str:
    """Without the user, password, query and fragment, where secrets travel."""
    # Up to the last "@", since a password pasted without escapes may hold "/", "?" or "@".
    return re.split(r"[?#]", re.sub(r"(?<=//).*@", "", url, count=1, flags=re.DOTALL))[0]
