"""What the scenes share: their columns, the example archive, and finding a scene among the raw files."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from sdcore.errors import BadInput, SourceError
from sdcore.features import Array, Image, Value
from sdcore.features.image.decoding import pillow
from sdcore.features.image.jpeg import jpeg_header
from sdcore.schema import DownloadInfo, Features
from sdcore.sources.archives import Archive, missing
from sdcore.store.address import name_key

DRIVE_FOLDER = "https://drive.google.com/drive/folders/1cK3UDIJqKAAm7zyrxRYVFJ0BRMgrwhh4"
_EXAMPLE_PATH = "cseweb.ucsd.edu/~viscomp/projects/LF/papers/ECCV20/nerf/nerf_example_data.zip"


def example_archive(all_scenes: DownloadInfo) -> DownloadInfo:
    """The one plain download, which holds lego and fern."""
    return DownloadInfo(
        url=f"https://{_EXAMPLE_PATH}",
        fallbacks=[f"http://{_EXAMPLE_PATH}"],
        checksum="sha256:ce4e94e031c099a19ef04cfb6c71f1e47225d97d365be610b476e379a386c25f",
        size=370385516,
        alternatives=[all_scenes],
    )


def view_features(camera_rows: int) -> Features:
    """`pose`, `intrinsics` and `bounds` are ready for training. The rest is in the source's own units."""
    return Features(
        image=Image(),
        pose=Array((3, 4), "float32"),
        intrinsics=Array((3, 3), "float64"),
        bounds=Array((2,), "float32"),
        image_size=Array((2,), "int32"),
        forward_facing=Value("bool"),
        camera_to_world=Array((camera_rows, 4), "float64"),
        focal=Value("float64"),
        near=Value("float64"),
        far=Value("float64"),
        scene=Value("string"),
    )


def image_size(data: bytes) -> tuple[int, int]:
    try:
        width, height = pillow().open(io.BytesIO(data), formats=("PNG", "JPEG")).size
    except (OSError, pillow().DecompressionBombError) as error:
        raise BadInput("it is not a readable PNG or JPEG file") from error
    if (header := jpeg_header(data)) and header.orientation != 1:
        raise BadInput(
            "its EXIF orientation would turn it away from its camera",
            "remove the tag, and store the pixels as the camera describes them",
        )
    return height, width


def pinhole(size: tuple[int, int], fx: float, fy: float, cx: float, cy: float) -> dict[str, Any]:
    return {"intrinsics": np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), "image_size": size, "focal": fx}


def scene_prefix(archive: Archive, scene: str, scenes: Sequence[str], camera_file: str) -> str:
    """The start of the names of a scene's files: empty where `archive` is the scene's own folder."""
    found = [
        name.removesuffix(camera_file) for name in archive.names() if f"/{name}".endswith(f"/{camera_file}")
    ]
    own_name = archive.path.resolve().stem
    folders = {prefix: name_key(prefix[:-1].rpartition("/")[2] or own_name) for prefix in found}
    matches = [prefix for prefix, folder in folders.items() if folder == scene]
    # A lone scene under a name of the user's own is taken for the one that was asked for.
    if not matches and len(found) == 1 and folders[found[0]] not in scenes:
        matches = found
    if len(matches) == 1:
        return matches[0]
    if not found:
        raise missing(archive.path, f"{scene}/{camera_file}")
    raise SourceError(
        f"{archive.path} holds {'more than one' if matches else 'no'} scene {scene}; it has "
        + ", ".join(prefix[:-1] or own_name for prefix in found),
        f"pass the folder of {scene} itself to --source",
    )
