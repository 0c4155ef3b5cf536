"""Takes masks, depths and objects along with their picture."""

from collections.abc import Container, Sequence
from typing import Any

from sdcore.errors import UsageError
from sdcore.events import Caution, silent
from sdcore.features.base import Unstacked
from sdcore.features.motion import Motion, Size
from sdcore.features.rows import Followers
from sdcore.pipelines.core.step import Results, Step


def carried(keys: Sequence[str], present: Container[str], followers: Followers) -> dict[str, list[str]]:
    """Those of a step's keys that move by a plan of their own, each with the columns that follow it."""
    if not keys or not followers:
        return {key: [] for key in keys}
    # A video or an array may stand in for the picture, and a step may have renamed it.
    first = next((key for key in keys if key not in followers), keys[0])
    pictures = {n: of if of and of in present else first for n, (_, of) in followers.items() if n in present}
    # Beside such an array, a depth is the only picture. It follows the array, and so does what follows it.
    pictures = {name: pictures.get(of, of) for name, of in pictures.items()}
    pictures = {name: of for name, of in pictures.items() if of != name and of in keys}
    return {key: [name for name, of in pictures.items() if of == key] for key in keys if key not in pictures}


def warn_of_strays(step: Step, results: Results, known: Container[str], size: Size) -> None:
    """A copy of a row, or a key that a step made, no longer tells that it belongs to the picture."""
    for name, value in results.items():
        if name not in known and (isinstance(value, Unstacked) or _is_mask(name, value, size)):
            silent(
                Caution(
                    f"{step.name} moves the picture and leaves {name!r} behind. Only a dataset's own Mask, "
                    "Objects and depth columns follow: use ds.with_pipeline, and rename by ds.rename_column"
                )
            )


def _is_mask(name: str, value: Any, size: Size) -> bool:
    shape = getattr(value, "shape", ())
    return shape[-2:] == size and (name == "mask" or (len(shape) == 2 and "int" in str(value.dtype)))


def follow(
    step: Step,
    results: Results,
    names: Sequence[str],
    followers: Followers,
    size: Size,
    motions: Sequence[Motion],
) -> None:
    """Repeat on these columns what the step did to a picture of `size`."""
    for name in names if motions else ():
        try:
            results[name] = followers[name].feature.moved(results[name], size, motions)
        except UsageError as error:
            raise step.refuse(
                f"{name!r} cannot move with the picture: {error.message}", error.hint or ""
            ) from error
