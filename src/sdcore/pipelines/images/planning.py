"""Steps that plan operations from a picture's size alone. The operations then run on every frame."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sdcore import arguments
from sdcore.arrays import is_picture, like
from sdcore.errors import UsageError
from sdcore.features.image.decoding import to_picture
from sdcore.features.motion import Motion, Size
from sdcore.pipelines.core.batch_runs import RunsAtOnce
from sdcore.pipelines.core.randomness import Run, current_run, followers_in
from sdcore.pipelines.core.step import Results, is_built_in, with_inner
from sdcore.pipelines.images.colours import Recolour
from sdcore.pipelines.images.following import carried, follow, warn_of_strays
from sdcore.pipelines.images.geometry import Operation, size_after, transform
from sdcore.pipelines.images.pictures import PictureStep


class Planned(PictureStep):
    # The height and width that it gives whatever it gets, if there are such.
    output_size: tuple[int, int] | None = None
    # What it puts where the picture has no pixel, on the scale of the pixels that the user sees.
    fill: tuple[float, ...] = (0,)
    # False for a step that only changes colours, and so passes over masks and objects even in `keys`.
    moves = True
    # False for a step that holds others which cannot plan.
    can_plan = True

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        raise NotImplementedError

    def all_at_once(self, pixels: np.ndarray, runs: RunsAtOnce) -> np.ndarray:
        """What each row's plan would make of N x H x W x C pictures. Only some steps offer it.

        It may write to `pixels`.
        """
        raise NotImplementedError

    @property
    def works_at_once(self) -> bool:
        return type(self).all_at_once is not Planned.all_at_once

    def fused_onto(self, stages: list[Any]) -> list[Any]:
        if self.can_plan and stages and plans(last := stages[-1]) and last.joins(self):
            return [*stages[:-1], Chain([*(last.steps if isinstance(last, Chain) else [last]), self])]
        return [*stages, self]

    # Fills

    def filling(self, run: Run | RunsAtOnce) -> tuple[float, ...]:
        return self.fill if run.fill_scale == 1 else tuple(round(v * run.fill_scale) for v in self.fill)

    @property
    def fillers(self) -> list["Planned"]:
        """This step and those in it, if their `fill` means one thing in uint8 and another in floats."""
        return [step for step in with_inner([self]) if isinstance(step, Planned) and step.fill != (0,)]

    def check_fills(self, top: int | None, channels: int) -> None:
        """`top` is the value of white, where that is known."""
        for step in self.fillers:
            if len(step.fill) not in (1, channels):
                raise step.refuse(f"fill has {len(step.fill)} values for {channels} channels", "give one")
            if top and not all(0 <= value <= top and (top == 1 or value % 1 == 0) for value in step.fill):
                raise step.refuse(
                    f"fill is {', '.join(f'{v:g}' for v in step.fill)}, and these pixels run from 0 to {top}",
                    "give whole numbers up to 255" if top > 1 else "in the torch format, divide it by 255",
                )

    # On a row

    def apply(self, results: Results) -> None:
        run, followers = current_run(), followers_in(results)
        if self.moves:
            leaders = carried(self.targets(results), results, followers)
        else:
            leaders, followers = {key: [] for key in self.pictures(results)}, {}
        # Every key gets the same draw, so that the two pictures of a pair stay aligned.
        state = run.random.getstate() if self.random and len(leaders) > 1 else None
        for key, others in leaders.items():
            if state is not None:
                run.random.setstate(state)
            if key in followers:
                size, others = self._own_size(results, key), [key, *others]
                operations = self.plan(*size, run)
            else:
                array, layout = self.pixels(results, key)
                size = array.shape[layout.index("H")], array.shape[layout.index("W")]
                if operations := self.plan(*size, run):
                    moved, value = self._on_picture(array, layout, operations, run), results[key]
                    results[key] = to_picture(moved) if is_picture(value) else like(value, moved)
                    if self.keys is None and motions(operations):
                        warn_of_strays(self, results, {*leaders, *followers, *run.axes}, size)
            follow(self, results, others, followers, size, motions(operations))

    def _own_size(self, results: Results, key: str) -> Size:
        """Of a mask or a depth that moves without a picture."""
        shape: tuple[int, ...] = getattr(self.get(results, key), "shape", ())
        if len(shape) < 2:
            raise self.refuse(
                f"{key!r} has no pixels that tell its size",
                "name its picture in `keys`, and leave decoding on",
            )
        return shape[-2], shape[-1]

    def _on_picture(
        self, array: np.ndarray, layout: str, operations: list[Operation], run: Run
    ) -> np.ndarray:
        channel = layout.find("C")
        channels, fills = array.shape[channel] if channel >= 0 else 1, [step.fill for step in self.fillers]
        if fills:
            # The first release did not check a fill's range.
            self.check_fills(_white(array, channels) if run.is_counted else None, channels)
        for step in self.fillers if run.is_counted else ():
            step.check_no_levels("fill", step.fill, array, channels)
        needs_colours = any(len(fill) > 1 for fill in fills) or len(motions(operations)) < len(operations)
        if needs_colours and "C" in layout[:-1]:
            last = _on_frames(np.moveaxis(array, channel, -1), layout.replace("C", "") + "C", operations)
            return np.ascontiguousarray(np.moveaxis(last, -1, channel))
        return _on_frames(array, layout, operations)


def _white(array: np.ndarray, channels: int) -> int | None:
    if array.dtype == np.uint8:
        return 255
    return 1 if channels == 3 and array.dtype.kind == "f" and 0 <= array.min() < array.max() <= 1 else None


def _on_frames(array: np.ndarray, layout: str, operations: list[Operation]) -> np.ndarray:
    # With channels first, each plane is a frame of one channel.
    at = layout.index("H")
    before, (height, width), after = array.shape[:at], array.shape[at : at + 2], array.shape[at + 2 :]
    frames = array.reshape(-1, height, width, *(after or (1,)))
    size = size_after(operations, height, width)
    out = np.empty((len(frames), *size, frames.shape[3]), array.dtype)
    for frame, target in zip(frames, out, strict=True):
        transform(frame, operations, target)
    return out.reshape(*before, *size, *after)


def motions(operations: Iterable[Any]) -> list[Motion]:
    return [operation for operation in operations if not isinstance(operation, Recolour)]


def plans(step: Any) -> bool:
    return is_built_in(step, Planned) and step.can_plan


def fill_values(fill: Any) -> tuple[float, ...]:
    if isinstance(fill, dict):
        raise UsageError(
            "fill is a dict", "give the picture's fill alone; a Mask is filled with its `ignore`"
        )
    values = tuple(arguments.number("fill", value) for value in arguments.listed(0 if fill is None else fill))
    if not values:
        raise arguments.wrong("fill", fill, "a number, or one for each channel")
    return values


class Chain(Planned):
    """Steps on one key, with one conversion to pixels and back."""

    built_in = True

    def __init__(self, steps: Sequence[Planned]) -> None:
        super().__init__(steps[0].keys, steps[0].layout)
        self.steps = list(steps)
        self.moves = any(step.moves for step in steps)

    @property
    def name(self) -> str:
        return self.steps[0].name

    @property
    def inner(self) -> list[Any]:
        return self.steps

    def apply(self, results: Results) -> None:
        if len(targets := self.targets(results)) == 1 and targets[0] not in followers_in(results):
            super().apply(results)
        else:
            for step in self.steps:
                step.apply(results)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        return plan_in_turn(self.steps, height, width, run)


def plan_in_turn(steps: Iterable[Planned], height: int, width: int, run: Run) -> list[Operation]:
    operations: list[Operation] = []
    for step in steps:
        if own := step.plan(height, width, run):
            operations += own
            if step.moves:
                height, width = size_after(own, height, width)
    return operations


# Its name in the pickles of the first release.
GeometryChain = Chain
