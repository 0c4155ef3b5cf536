"""Reads archives and unpacked folders alike, without unpacking anything."""

from sdcore.sources.archives.member import Member
from sdcore.sources.archives.reading import (
    Archive,
    find_member,
    has_random_access,
    is_archive,
    members,
    missing,
    read_member,
)

__all__ = [
    "Archive",
    "Member",
    "find_member",
    "has_random_access",
    "is_archive",
    "members",
    "missing",
    "read_member",
]
