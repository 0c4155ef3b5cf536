"""Which TIFFs a build takes. Pillow opens more sample layouts than it reads right."""

import io
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sdcore.errors import BadInput
from sdcore.features.image.decoding import damage_as_bad_input, load_picture

_COLOURS = {
    0: "min-is-white",
    1: "grey",
    2: "RGB",
    3: "palette",
    5: "CMYK",
    6: "YCbCr",
    8: "Lab",
    32803: "raw sensor",
}
_NUMBERS = {1: "unsigned", 2: "signed", 3: "float", 5: "complex", 6: "complex"}
_UNSIGNED_BITS = {
    "min-is-white": (1, 2, 4, 8),
    "grey": (1, 2, 4, 8, 16),
    "palette": (1, 2, 4, 8),
    "RGB": (8, 16),
    "CMYK": (8, 16),
    "YCbCr": (8,),
    "Lab": (8,),
}
_ALPHA = 2
# Every build of Pillow decodes these, so a failure means damage.
_USUAL = ("uncompressed", "lzw", "packbits", "deflate", "adobe_deflate", "jpeg", "ccitt", "group3", "group4")
_HINT = (
    "save it as an 8-bit grey or RGB TIFF or PNG, scaled as you mean it, "
    "or keep its values in an Array column of a recipe"
)


class _Layout(NamedTuple):
    colour: str
    bands: int
    bits: int
    number: str
    planar: bool
    compression: str
    big_endian: bool
    extra_bands: tuple[int, ...]

    def __str__(self) -> str:
        order = ", planar" * self.planar + ", big-endian" * self.big_endian
        return f"{self.bands} x {self.bits}-bit {self.number}, {self.colour}{order}, {self.compression}"

    @property
    def reads_right(self) -> bool:
        """As found by comparing with tifffile. Pillow unpacks raw samples itself; libtiff does the rest."""
        raw = self.compression == "uncompressed"
        if self.number == "float":
            if (self.colour, self.bands, self.bits) != ("grey", 1, 32):
                return False
            return not self.big_endian or (raw and not self.planar)
        if self.number != "unsigned" or self.bits not in _UNSIGNED_BITS.get(self.colour, ()):
            return False
        if self.bands != 1 and self.colour in ("grey", "min-is-white", "palette"):
            return self.extra_bands == (_ALPHA,) and not self.planar
        if self.planar and raw:
            return self.bits == 8 and self.colour in ("grey", "palette", "RGB", "CMYK")
        return not (self.planar and self.colour == "Lab") and not (raw and self.colour == "YCbCr")

    @property
    def reads_exactly(self) -> bool:
        """As ids or depths. Pillow inverts min-is-white, and has only 8 bits for colours."""
        if self.number in ("signed", "unsigned") and self.bits in (16, 32) and not self.reads_right:
            return (self.colour, self.bands, self.planar, self.big_endian) == ("grey", 1, False, False)
        return self.reads_right and self.colour in ("grey", "palette", "RGB")


def is_tiff(data: bytes) -> bool:
    return data[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def check_tiff(data: bytes, as_numbers: bool = False) -> tuple[int, int]:
    """Decode a file to its end, and return its upright (height, width). Numbers are not scaled to shades."""
    with warnings.catch_warnings():
        # Pillow warns of broken metadata, which does not harm the picture.
        warnings.simplefilter("ignore")
        with damage_as_bad_input():
            pages = _pages(data)
            layout = _checked_layout(first := next(pages), as_numbers)
            # An unmarked thumbnail, or level of a pyramid, has at most half the pixels.
            count = 1 + sum(2 * _own_pixels(page) > _own_pixels(first) > 0 for page in pages)
        if count > 1:
            raise BadInput(
                f"a TIFF ({layout}) with {count} full-size pages, such as bands or a stack",
                "save each page as a file of its own, or keep them all in an Array column of a recipe",
            )
        try:
            picture = load_picture(data)
        except BadInput as error:
            if data.startswith(b"MM\0+"):
                cause = "Pillow cannot read a big-endian BigTIFF"
            elif layout.compression not in _USUAL and "over the limit" not in error.message:
                cause = f"Pillow may lack its compression, {layout.compression}"
            else:
                cause = error.message
            raise BadInput(
                f"a TIFF ({layout}) that does not decode: {cause}", f"if other programs read it, {_HINT}"
            ) from error
    if not as_numbers:
        _check_range(picture, layout)
    return picture.height, picture.width


def check_tiff_picture(picture: Any, as_numbers: bool = False) -> None:
    """For a TIFF that a recipe has opened itself."""
    layout = _checked_layout(picture.tag_v2, as_numbers)
    if not as_numbers:
        _check_range(picture, layout)


def _pages(data: bytes) -> Iterator[Any]:
    """The tags of each, which Pillow does not hand out for a layout that it refuses."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    # Pillow knows a BigTIFF only by its little-endian mark.
    header = b"II+\0" + data[4:16] if b"+" in data[2:4] else data[:8]
    file, seen = io.BytesIO(data), {0}
    position = ImageFileDirectory_v2(header, prefix=data[:2]).next
    while True:
        seen.add(file.seek(position))
        tags = ImageFileDirectory_v2(header, prefix=data[:2])
        tags.load(file)
        yield tags
        if (position := tags.next) in seen or position >= len(data):
            return


def _own_pixels(tags: Any) -> int:
    """Zero for a page that NewSubfileType marks as a reduced copy or a mask."""
    kind, width, height = (_integers(tags, tag, 0)[0] for tag in (254, 256, 257))
    return 0 if kind & 0b101 else width * height


def _integers(tags: Any, tag: int, *default: int) -> tuple[int, ...]:
    value = tags.get(tag, default)
    values = tuple(value) if isinstance(value, tuple | bytes) else (value,)
    if not all(isinstance(one, int) for one in values):
        raise BadInput(f"the TIFF is corrupt (tag {tag} does not hold whole numbers)")
    return values or default


def _checked_layout(tags: Any, as_numbers: bool) -> _Layout:
    from PIL import TiffImagePlugin as tiff

    def first(tag: int, default: int) -> int:
        return _integers(tags, tag, default)[0]

    if not _integers(tags, tiff.STRIPOFFSETS) + _integers(tags, tiff.TILEOFFSETS):
        raise BadInput("the TIFF is truncated or corrupt (it lists no pixel data)")
    compression = first(tiff.COMPRESSION, 1)
    name = tiff.COMPRESSION_INFO.get(compression, f"compression {compression}").removeprefix("tiff_")
    layout = _Layout(
        _COLOURS.get(first(tiff.PHOTOMETRIC_INTERPRETATION, -1), "unknown colours"),
        first(tiff.SAMPLESPERPIXEL, 1),
        first(tiff.BITSPERSAMPLE, 1),
        _NUMBERS.get(first(tiff.SAMPLEFORMAT, 1), "untyped"),
        first(tiff.PLANAR_CONFIGURATION, 1) == 2,
        "uncompressed" if compression == 1 else name,
        tags.prefix == b"MM",
        _integers(tags, tiff.EXTRASAMPLES),
    )
    if not (layout.reads_exactly if as_numbers else layout.reads_right):
        raise BadInput(f"a TIFF with an unsupported sample layout ({layout})", _HINT)
    # NewSubfileType, as camera raw files set it.
    if first(254, 0) & 1 and (tags.next or tiff.SUBIFD in tags):
        raise BadInput(f"a TIFF ({layout}) whose first page is only a preview", _HINT)
    if 0 in _integers(tags, tiff.STRIPOFFSETS) + _integers(tags, tiff.TILEOFFSETS):
        raise BadInput(f"a sparse TIFF ({layout}): some of its pixels are not stored", _HINT)
    if not as_numbers and layout.colour == "palette" and 0 < max(_integers(tags, tiff.COLORMAP, 0)) < 256:
        raise BadInput(f"a TIFF ({layout}) whose 16-bit palette stays below 256, which is black", _HINT)
    return layout


def _check_range(picture: Any, layout: _Layout) -> None:
    """Deep samples are scaled by the range of their type, and a file does not say if it means another."""
    if layout.bits <= 8:
        return
    values = np.asarray(picture)
    if values.ndim == 3:
        # Pillow keeps only the high byte of a colour, so true black looks like 8-bit values in 16 bits.
        brightest = np.maximum.reduce([values[..., band] for band in range(3 + (layout.colour == "CMYK"))])
        fits, found = _reaches(brightest, 16), "all or nearly all below 4096"
    else:
        low, high = values.min(), values.max()
        least, most = (1 / 255, 1) if layout.number == "float" else (4096, 65535)
        fits, found = low >= 0 and (high == 0 or least <= high <= most), f"from {low:g} to {high:g}"
        if fits and high and layout.number != "float" and not _reaches(values, 4096):
            fits, found = False, "nearly all below 4096"
    if not fits:
        full = "0 to 1" if layout.number == "float" else "0 to 65535"
        raise BadInput(f"a TIFF ({layout}) with values {found}, where black to white is {full}", _HINT)


def _reaches(values: np.ndarray, least: int) -> bool:
    """A few hot pixels do not count. A mask on black does, and so do stars of many brightnesses."""
    lit = values[values > 0]
    if not lit.size:
        return False
    return bool(np.percentile(lit, 99.9, method="lower") >= least) or len(np.unique(lit[lit >= least])) > 16
