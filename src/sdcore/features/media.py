"""The kinds of media that a file's extension tells. Each is named after the column that it fills."""

from collections.abc import Callable
from typing import NamedTuple

from sdcore import features
from sdcore.features.base import Feature

# Longer videos stay files, which a decoder can seek in without reading the rest.
_MAX_INLINE_VIDEO_BYTES = 64 << 20


class Media(NamedTuple):
    noun: str
    suffixes: str
    # From the size of the largest file.
    feature: Callable[[int], Feature]
    # Keys that reading may add to rows or batches, so that no other column can have them.
    reserved: tuple[str, ...] = ()


# In order of precedence: clips and recordings often come with a picture each.
MEDIA = {
    "video": Media(
        "videos",
        ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .wmv .flv .ogv .3gp .3g2 .mts .m2ts .m2v .asf .mxf .y4m",
        lambda largest: features.Video("path" if largest > _MAX_INLINE_VIDEO_BYTES else "bytes"),
        ("video_idx", "start_frame", "frame_indices", "sample_idx"),
    ),
    "series": Media(
        "recordings",
        ".wav .wave .rf64 .w64 .aif .aiff .aifc .au .sph .caf .flac .mp3 .mp2 .aac .m4a .m4b .ac3 .eac3 .amr "
        ".awb .3ga .wma .ogg .oga .opus .spx .mka .weba .wv .tta",
        lambda largest: features.Audio(),
        ("sample_rate", "series_length"),
    ),
    # One mode for all, so that grey and colour pictures collate.
    "image": Media(
        "images",
        ".jpg .jpeg .jpe .jfif .png .webp .bmp .gif .tif .tiff .ppm .pgm .pbm .pnm .jp2 .avif "
        ".heic .heif .hif",
        lambda largest: features.Image(mode="RGB"),
    ),
}
KINDS = tuple(MEDIA)
KIND_OF_SUFFIX = {suffix: kind for kind, media in MEDIA.items() for suffix in media.suffixes.split()}
