"""Decodes an Image column and runs a pipeline's first steps on it, straight into the batch's buffer."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from sdcore.features.base import Column, Reading
from sdcore.features.image.decoding import MAX_PIXELS, to_picture
from sdcore.features.image.feature import Image
from sdcore.features.image.jpeg import jpeg_header
from sdcore.features.motion import Size
from sdcore.features.rows import Followers
from sdcore.loader.formatting import Formatter, Row
from sdcore.loader.picture_buffer import PictureBuffer
from sdcore.loader.turns import in_turn
from sdcore.pipelines.branching import MultiView
from sdcore.pipelines.core.batch_runs import Runs, RunsAtOnce
from sdcore.pipelines.core.randomness import Run
from sdcore.pipelines.images.erasing import Patch, RandomErasing
from sdcore.pipelines.images.following import carried, follow
from sdcore.pipelines.images.geometry import Operation, size_after
from sdcore.pipelines.images.normalize import Normalize
from sdcore.pipelines.images.planning import Chain, Planned, motions, plan_in_turn, plans
from sdcore.pipelines.images.reduced_jpeg import ReducedJpeg

# Up to this many values, Python's time for a picture outweighs the copies of working on a whole batch.
_SMALL = 1 << 15
# For fewer rows, drawing with NumPy is slower.
_FEWEST_AT_ONCE = 8


class Track(NamedTuple):
    """The way from a decoded picture to one that the job gets. A row has one for each view."""

    steps: list[Planned]
    normalize: Normalize | None
    erasing: RandomErasing | None

    @classmethod
    def leading(cls, stages: Sequence[Any]) -> tuple[Track, Sequence[Any]]:
        """And the stages that are left."""
        steps, rest = list[Planned](), list(stages)
        if rest and plans(rest[0]):
            steps = first.steps if isinstance(first := rest.pop(0), Chain) else [first]

        def is_next(kind: type) -> bool:
            return bool(rest) and type(rest[0]) is kind and stages[0].joins(rest[0])

        normalize = rest.pop(0) if is_next(Normalize) else None
        # Before Normalize, a value other than 0 is for the pixels as the user sees them.
        erasing = rest.pop(0) if is_next(RandomErasing) and (normalize or rest[0].is_black) else None
        return cls(steps, normalize, erasing), rest

    @property
    def all_steps(self) -> list[Any]:
        return [*self.steps, *filter(None, self[1:])]


class Plan(NamedTuple):
    """For a picture of `size`: what is done once, and then for each track."""

    size: Size
    shared: list[Operation]
    tracks: list[list[Operation]]
    patches: list[Patch | None]


@dataclass(frozen=True)
class ImageStages:
    """The leading stages that work on one Image column. The columns that are `carried` follow it."""

    column: str
    feature: Image
    reading: Reading
    # The steps before a MultiView.
    shared: list[Planned]
    multi_view: MultiView | None
    tracks: list[Track]
    rest: Sequence[Any]
    carried: list[str]
    followers: Followers

    @classmethod
    def leading(
        cls, stages: Sequence[Any], formatter: Formatter, stored: Mapping[str, Column], is_counted: bool
    ) -> ImageStages | None:
        if formatter.raw or not formatter.reading.decode:
            return None
        (track, rest), views = Track.leading(stages), None
        if rest and type(rest[0]) is MultiView and not (track.normalize or track.erasing):
            views = [Track.leading(view.stages) for view in rest[0].views]
        shared, multi_view, tracks = [], None, [track]
        if views and not any(left for _, left in views):
            shared, multi_view, tracks, rest = track.steps, rest[0], [own for own, _ in views], rest[1:]
        steps = [*shared, *(step for own in tracks for step in own.all_steps)]
        targets = {tuple(step.targets_among(stored, formatter.axes)) for step in steps}
        if len(targets) != 1 or len(keys := targets.pop()) != 1 or any(step.layout for step in steps):
            return None
        feature = formatter.features.get(keys[0])
        if keys[0] not in stored or type(feature) is not Image:
            return None
        planned = [step for step in steps if isinstance(step, Planned)]
        # The first release filled floats, not the bytes that they are made from.
        if not is_counted and any(step.fillers for step in planned):
            return None
        others = carried(keys, stored, formatter.followers)[keys[0]] if any(s.moves for s in planned) else []
        return cls(
            keys[0], feature, formatter.reading, shared, multi_view, tracks, rest, others, formatter.followers
        )

    @property
    def columns(self) -> list[str]:
        return [self.column, *self.carried]

    def rows(self, stored: Mapping[str, Column], others: list[Row], runs: Runs) -> list[Row]:
        """`others` are the formatted rows without `columns`."""
        made = []
        for track, (pictures, moved) in zip(self.tracks, self._run(stored, runs), strict=True):
            if not self.reading.format and not track.normalize:
                pictures = map(to_picture, pictures)
            parts = zip(others, moved, pictures, strict=True)
            made.append([dict.fromkeys(stored) | row | own | {self.column: one} for row, own, one in parts])
        return [self._arranged(views) for views in zip(*made, strict=True)]

    def batch(self, stored: Mapping[str, Column], others: Row, runs: Runs) -> Row:
        made = []
        for pictures, moved in self._run(stored, runs):
            made.append(dict.fromkeys(stored) | others | {self.column: pictures})
            for name in self.carried:
                made[-1] |= self.followers[name].feature.collate(name, [row[name] for row in moved])
        return self._arranged(made)

    def _arranged(self, views: Sequence[Row]) -> Row:
        return self.multi_view.arranged(views, self.followers) if self.multi_view else views[0]

    def _run(self, stored: Mapping[str, Column], runs: Runs) -> list[tuple[Any, list[Row]]]:
        """For each track its pictures, as one array or tensor or else a list, and what followed each."""
        cells, buffers = stored[self.column], [PictureBuffer(len(runs)) for _ in self.tracks]
        made: list[Plan] = []
        is_decoded = self.feature.shape or not (self.multi_view or self.tracks[0].steps)
        if is_decoded:
            cells = self.feature.decode_batch(cells, dataclasses.replace(self.reading, format="numpy"))
        with in_turn(self._most_values):
            sources = self._decoded(cells, runs, buffers) if is_decoded else self._files(cells, runs)
            for pixels, operations, plan in sources:
                made.append(plan)
                for buffer, own in zip(buffers, operations, strict=True):
                    buffer.add(pixels, own)
        as_tensor = self.reading.format == "torch"
        return [
            (
                buffer.finished(
                    as_tensor, track.normalize, track.erasing, [plan.patches[n] for plan in made]
                ),
                [self._followers(stored, at, plan, n) for at, plan in enumerate(made)]
                if self.carried
                else [{}] * len(runs),
            )
            for n, (track, buffer) in enumerate(zip(self.tracks, buffers, strict=True))
        ]

    @property
    def _most_values(self) -> int | None:
        """Of a picture as it is stored, or as a step makes it."""
        if not self.feature.shape:
            return None
        sizes = [step.output_size for step in self._steps_of(self.tracks) if isinstance(step, Planned)]
        return max([math.prod(self.feature.shape), *(3 * math.prod(size) for size in sizes if size)])

    def _decoded(self, pictures: Any, runs: Runs, buffers: list[PictureBuffer]) -> Iterable[Source]:
        """Fills the buffers with whole batches if it can. Otherwise it returns what is left for each row."""
        tracks = self.tracks
        is_small = not (self.carried or isinstance(pictures, list) or pictures[0].size > _SMALL)
        at_once = is_small and len(runs) >= _FEWEST_AT_ONCE
        if not self.multi_view:
            done = list(takewhile(lambda step: at_once and step.works_at_once, tracks[0].steps))
            pictures = self._at_once(pictures, done, runs)
            tracks = [tracks[0]._replace(steps=tracks[0].steps[len(done) :])]
            if not (tracks[0].steps or tracks[0].erasing):
                buffers[0].take(pictures)
                return ()
        elif at_once and all(
            isinstance(step, Normalize) or (isinstance(step, Planned) and step.works_at_once)
            for step in self._steps_of(tracks)
        ):
            pictures = self._at_once(pictures, self.shared, runs)
            for track, buffer in zip(tracks, buffers, strict=True):
                buffer.take(self._at_once(pictures, track.steps, runs))
            return ()
        return self._arrays(pictures, tracks, runs)

    def _steps_of(self, tracks: list[Track]) -> list[Any]:
        return [*self.shared, *(step for track in tracks for step in track.all_steps)]

    def _at_once(self, pictures: Any, steps: list[Planned], runs: Runs) -> Any:
        if not steps:
            return pictures
        self._check_fills(steps, pictures.shape[1:], runs)
        pixels, together = (
            pictures.reshape(*pictures.shape[:3], -1).copy(),
            RunsAtOnce(runs, np.arange(len(runs))),
        )
        for step in steps:
            pixels = step.all_at_once(pixels, together)
        return pixels.reshape(*pixels.shape[:3], *pictures.shape[3:])

    def _check_fills(self, steps: list[Planned], shape: tuple[int, ...], runs: Runs) -> None:
        for step in steps:
            step.check_fills(255 // runs.fill_scale, (*shape, 1)[2])

    def _plan(self, size: Size, tracks: list[Track], run: Run) -> Plan:
        shared = plan_in_turn(self.shared, *size, run)
        plan, inner = Plan(size, shared, [], []), size_after(shared, *size)
        for steps, _, erasing in tracks:
            plan.tracks.append(own := plan_in_turn(steps, *inner, run))
            plan.patches.append(erasing.patch(*size_after(own, *inner), run) if erasing else None)
        return plan

    def _arrays(self, pictures: Any, tracks: list[Track], runs: Runs) -> Iterator[Source]:
        checked = None
        for pixels, run in zip(pictures, runs.each, strict=True):
            if checked != (checked := pixels.shape[2:]):
                self._check_fills(
                    [*self.shared, *(s for own in tracks for s in own.steps)], pixels.shape, runs
                )
            plan = self._plan(pixels.shape[:2], tracks, run)
            yield _after(pixels, plan.shared), plan.tracks, plan

    def _files(self, cells: Any, runs: Runs) -> Iterator[Source]:
        """Each row's pixels are valid until the next."""
        # Planning comes first, in one go: between decodes, Python would find the CPU's caches cold.
        planned = [self._plan_jpeg(cell, run) for cell, run in zip(cells, runs.each, strict=True)]
        scratch = np.empty(max((math.prod(jpeg.shape) for jpeg, _ in planned if jpeg), default=0), np.uint8)
        steps, checked = [*self.shared, *(step for own in self.tracks for step in own.steps)], None
        for cell, run, (jpeg, plan) in zip(cells, runs.each, planned, strict=True):
            pixels = jpeg.decode(scratch) if jpeg else None
            if pixels is None:
                jpeg, pixels = (
                    None,
                    self.feature.decode(cell, dataclasses.replace(self.reading, format="numpy")),
                )
            if checked != (checked := pixels.shape[2:]):
                self._check_fills(steps, pixels.shape, runs)
            plan = plan or self._plan(pixels.shape[:2], self.tracks, run)
            if jpeg and not plan.shared:
                yield pixels, jpeg.operations, plan
            else:
                yield _after(pixels, jpeg.operations[0] if jpeg else plan.shared), plan.tracks, plan

    def _plan_jpeg(self, cell: Any, run: Run) -> tuple[ReducedJpeg | None, Plan | None]:
        header = jpeg_header(cell)
        if header is None or header.orientation != 1 or header.height * header.width > MAX_PIXELS:
            return None, None
        plan = self._plan((header.height, header.width), self.tracks, run)
        first = [plan.shared] if plan.shared else plan.tracks
        return ReducedJpeg(cell, header, self.feature.mode or header.mode, first), plan

    def _followers(self, stored: Mapping[str, Column], at: int, plan: Plan, track: int) -> Row:
        row = {
            name: self.followers[name].feature.decode(stored[name][at], self.reading) for name in self.carried
        }
        if steps := [*self.shared, *self.tracks[track].steps]:
            follow(
                steps[0],
                row,
                self.carried,
                self.followers,
                plan.size,
                motions(plan.shared + plan.tracks[track]),
            )
        return row


# A row's pixels, the operations that remain for each track, and its whole plan.
Source = tuple[np.ndarray, list[list[Operation]], Plan]


def _after(pixels: np.ndarray, operations: list[Operation]) -> np.ndarray:
    if not operations:
        return pixels
    frame = np.atleast_3d(pixels)
    for operation in operations:
        frame = operation(frame, None)
    return frame.reshape(*frame.shape[:2], *pixels.shape[2:])
