"""The steps that mix each row of a batch with the one before, with torchvision's names and arguments."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sdcore import arguments
from sdcore.arguments import Keys
from sdcore.arrays import as_array, is_tensor, like
from sdcore.extras import opencv
from sdcore.pipelines.core.randomness import Run, current_run, followers_in
from sdcore.pipelines.core.registry import recent
from sdcore.pipelines.core.step import Results, View
from sdcore.pipelines.images.axes import likely_layout
from sdcore.pipelines.images.geometry import in_floats
from sdcore.pipelines.images.pictures import PictureStep


class Mixing(PictureStep):
    """Labels become N x classes float32. A dataset's column of classes tells `num_classes` itself."""

    random = for_batches = True

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        num_classes: int | None = None,
        labels_getter: str | Callable[[Results], Any] = "default",
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        if not arguments.number("alpha", alpha, 0) and enable:
            raise arguments.wrong("alpha", alpha, "a number above 0, or turn the step off with enable=False")
        self.alpha = max(float(alpha), 1e-6)
        self.num_classes = None if num_classes is None else arguments.whole("num_classes", num_classes)
        if not (isinstance(labels_getter, str) or callable(labels_getter)):
            raise arguments.wrong("labels_getter", labels_getter, "the name of the column of labels")
        self.labels_getter = labels_getter

    def mixed(self, batch: np.ndarray, layout: str, share: float, run: Run) -> tuple[np.ndarray, float]:
        """The new batch, and the share that each row has kept of its own."""
        raise NotImplementedError

    def labels_to_shares(self, results: Results) -> str:
        """Returns their key."""
        if "views" in results or any(isinstance(value, View) for value in results.values()):
            raise self.refuse("it cannot mix the views of MultiView", "mix them in your training step")
        if tied := [key for key in followers_in(results) if key in results]:
            raise self.refuse(f"it cannot mix {tied[0]!r} with the pictures", "remove that column")
        name = self._labels_key(results)
        results[name] = like(results[name], self._one_hot(name, results, current_run()))
        return name

    def apply(self, results: Results) -> None:
        run, name = current_run(), self.labels_to_shares(results)
        labels = as_array(results[name])
        share = float(np.random.RandomState(run.random.getrandbits(32)).beta(self.alpha, self.alpha))
        state, kept = run.random.getstate(), share
        for key in self.targets(results):
            run.random.setstate(state)
            batch, kept = self.mixed(*self._batch(key, results, len(labels), run), share, run)
            results[key] = like(results[key], batch)
        results[name] = like(results[name], labels * kept + np.roll(labels, 1, 0) * (1 - kept))

    def _labels_key(self, results: Results) -> str:
        if callable(self.labels_getter):
            labels = self.labels_getter(results)
            named = [key for key, value in results.items() if value is labels]
        elif self.labels_getter != "default":
            return self.labels_getter
        else:
            named = [key for key in results if key.lower() in ("label", "labels")]
            named = named or [key for key in results if "label" in key.lower()]
        if len(named) != 1:
            raise self.refuse(
                f"it cannot tell the labels among {', '.join(map(repr, results))}",
                "name their column as labels_getter",
            )
        return named[0]

    def _one_hot(self, name: str, results: Results, run: Run) -> np.ndarray:
        labels = as_array(self.get(results, name))
        if not labels.ndim or (run.axes and run.classes is None):
            raise self.refuse(
                "it mixes a whole batch, and got one row",
                "read with ds.loader or ds.batches, and without a transform or a collate_fn",
            )
        if labels.ndim == 2 and labels.dtype.kind in "biuf":
            if self.num_classes not in (None, labels.shape[1]):
                raise self.refuse(
                    f"{name!r} has {labels.shape[1]} numbers a row, and num_classes is {self.num_classes}",
                    "give one class a row, or a share for each class",
                )
            return labels.astype(np.float32)
        count = self.num_classes or (run.classes or {}).get(name)
        if labels.ndim != 1 or labels.dtype.kind not in "iu":
            raise self.refuse(f"{name!r} holds no numbers of classes", "name another as labels_getter")
        if not count:
            raise self.refuse(f"nothing tells how many classes {name!r} has", "give num_classes")
        if len(odd := labels[(labels < 0) | (labels >= count)]):
            raise self.refuse(
                f"{name!r} holds {odd[0]}, which is none of {count} classes",
                "leave out the rows without a label" if odd[0] < 0 else "raise num_classes",
            )
        return (labels[:, None] == np.arange(count)).astype(np.float32)

    def _batch(self, key: str, results: Results, rows: int, run: Run) -> tuple[np.ndarray, str]:
        value = self.get(results, key)
        if isinstance(value, list):
            raise self.refuse(f"the pictures of {key!r} differ in size", "crop or resize them first")
        batch = as_array(value)
        layout = self.layout or likely_layout(batch.shape[1:], is_tensor(value), run.axes.get(key, ""))
        if not layout or len(layout) + 1 != batch.ndim or len(batch) != rows:
            raise self.refuse(
                f"{key!r} has the shape {batch.shape}, which is not plainly a batch of {rows} pictures",
                "give the step the `layout` of one row",
            )
        return batch, layout


@recent
class MixUp(Mixing):
    def mixed(self, batch: np.ndarray, layout: str, share: float, run: Run) -> tuple[np.ndarray, float]:
        if batch.dtype not in (np.uint8, np.float32):
            return in_floats(lambda floats: self.mixed(floats, layout, share, run)[0], batch), share
        rows, cv2 = batch.reshape(len(batch), 1, -1), opencv()
        blended = np.empty(rows.shape, rows.dtype)
        for at, row in enumerate(rows):
            cv2.addWeighted(row, share, rows[at - 1], 1 - share, 0, blended[at])
        return blended.reshape(batch.shape), share


@recent
class CutMix(Mixing):
    def mixed(self, batch: np.ndarray, layout: str, share: float, run: Run) -> tuple[np.ndarray, float]:
        box, taken = [slice(None)] * batch.ndim, 1.0
        for axis in (1 + layout.index("W"), 1 + layout.index("H")):
            side = batch.shape[axis]
            middle, reach = run.up_to(side - 1), int(math.sqrt(1 - share) / 2 * side)
            box[axis] = slice(max(middle - reach, 0), min(middle + reach, side))
            taken *= (box[axis].stop - box[axis].start) / side
        pasted = batch.copy()
        pasted[tuple(box)] = np.roll(batch[tuple(box)], 1, 0)
        return pasted, 1 - taken
