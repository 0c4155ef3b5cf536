"""Runs a pipeline's deterministic steps on each example before it is stored."""

import copy
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sdcore.errors import (
    LIBRARY_FAULTS,
    BadInput,
    LibraryError,
    MissingExtra,
    RecipeError,
    SdError,
    UsageError,
)
from sdcore.features.array import Array
from sdcore.features.audio.feature import Audio, Series, rate_key
from sdcore.features.base import Feature, Reading
from sdcore.features.image.feature import Image
from sdcore.features.scalar import ClassLabel, Value
from sdcore.features.sequence import Sequence as ListFeature
from sdcore.pipelines.core.arrays import as_array, is_tensor
from sdcore.pipelines.core.axes import column_layouts
from sdcore.pipelines.core.compose import Compose, name_of, run_stages
from sdcore.pipelines.core.randomness import RANDOM_HINT, RandomnessRefused, Run
from sdcore.pipelines.core.step import Results, Step, is_built_in
from sdcore.pipelines.images.geometry import Geometric
from sdcore.pipelines.images.pictures import PictureStep, is_picture
from sdcore.schema import Features

_AS_ARRAYS = Reading(Path(), "numpy")
# Only videos stage files, and they pass by undecoded.
_NO_STAGING: Any = None
_SCALARS = {bool: "bool", int: "int64", float: "float64", str: "string", bytes: "binary"}


def check_bakeable(steps: Sequence[Any]) -> list[dict[str, Any]]:
    """The steps as a manifest records them. Unknown and random ones are refused."""
    _deterministic(steps)
    try:
        recorded: list[dict[str, Any]] = json.loads(json.dumps(steps, default=lambda value: value.tolist()))
    except (AttributeError, TypeError) as error:
        raise UsageError(
            "a cache records its baked pipeline, so the steps must be plain dicts that JSON can hold",
            'register your step with @PIPELINES.register_module(), and give it as dict(type="Name")',
        ) from error
    return recorded


def _deterministic(steps: Sequence[Any]) -> Compose:
    """A step that draws without saying so is caught only when it runs."""
    compose = Compose(steps)
    for step in compose.enabled:
        if getattr(step, "random", False) is True:
            raise RandomnessRefused(f"{name_of(step)} is random, so it cannot be baked", RANDOM_HINT)
    return compose


class Baking:
    """Steps see rows as the "numpy" format gives them. A value that they leave alone is stored as it came."""

    def __init__(self, steps: Sequence[Any], features: Features, first_example: Mapping[str, Any]) -> None:
        self._compose = _deterministic(steps)
        self._given = features
        self._layouts = column_layouts(features, "numpy", None)
        self._refuse_work_on_videos()
        before, after = self._run(first_example)
        again = self._run(first_example)[1]
        if after.keys() != again.keys() or not all(_same(after[key], again[key]) for key in after):
            raise RandomnessRefused(
                "the pipeline gave two different results for one example, so it cannot be baked",
                "apply its random or stateful steps in the job, with ds.with_pipeline",
            )
        self._rates = {rate_key(name) for name, feature in features.items() if feature.kind == "Audio"}
        self.features = Features(
            (name, self._feature(name, before, after)) for name in after if name not in self._rates
        )
        if not self.features:
            raise UsageError("the pipeline leaves no column to store", "check the keys of DeleteUseless")

    def __call__(self, example: Mapping[str, Any]) -> dict[str, Any]:
        try:
            before, after = self._run(example)
        except (BadInput, RandomnessRefused, RecipeError, LibraryError, MissingExtra):
            raise
        except SdError as error:
            raise BadInput(error.message, error.hint) from error
        baked = {}
        for name, value in after.items():
            feature = self.features.get(name)
            watched = [name, rate_key(name)] if isinstance(feature, Audio) else [name]
            untouched = all(key in before and _same(before[key], after.get(key)) for key in watched)
            if name in example and untouched and feature == self._given[name]:
                baked[name] = example[name]
            elif isinstance(feature, Audio):
                baked[name] = value, after.get(rate_key(name), before[rate_key(name)])
            elif name not in self._rates:
                baked[name] = value
        return baked

    def _refuse_work_on_videos(self) -> None:
        videos = [name for name, feature in self._given.items() if feature.kind == "Video"]
        for step in self._compose.enabled:
            if isinstance(step, PictureStep) and set(step.targets_among(self._given, self._layouts)) & {
                *videos
            }:
                raise UsageError(
                    f"{step.name} cannot be baked into a video",
                    "store smaller frames with --video frames --resize N, or use ds.with_pipeline in the job",
                )

    def _run(self, example: Mapping[str, Any]) -> tuple[Results, Results]:
        """The row before and after the steps."""
        if odd := sorted(map(repr, example.keys() ^ self._given.keys())):
            raise BadInput(f"the example and _info() disagree on the fields {', '.join(odd)}")
        before: Results = {}
        for name, feature in self._given.items():
            before |= _decoded(name, feature, example[name])
        # A step may write to its arrays.
        row = {key: copy.deepcopy(v) if isinstance(v, np.ndarray | list) else v for key, v in before.items()}
        try:
            after = run_stages(self._compose.stages, row, Run(None, self._layouts, baking=True))
        except SdError:
            raise
        except Exception as error:
            where = " ".join(getattr(error, "__notes__", ()))
            problem = f"{type(error).__name__} {where}: {error}"
            if isinstance(error, LIBRARY_FAULTS) or isinstance(error.__cause__, StopIteration):
                raise RecipeError(
                    problem,
                    "the step or a library that it calls is at fault, so no example is skipped for it",
                ) from error
            raise BadInput(problem) from error
        return before, {key: _plain(value) for key, value in after.items()}

    def _feature(self, name: str, before: Results, after: Results) -> Feature:
        """The first row may be special, so a column keeps its kind wherever that can hold the result."""
        given, value = self._given.get(name), after[name]
        array = value if isinstance(value, np.ndarray) else None
        if isinstance(given, Image) and array is not None and _is_image(array):
            return self._image(name, given, array)
        if isinstance(given, Audio) and array is not None and array.ndim <= 2 and array.dtype.kind == "f":
            return given
        if isinstance(given, Series) and array is not None and array.ndim <= 2:
            return Series(array.dtype.name)
        if given and type(value) is type(before[name]) and array is None:
            return given
        if isinstance(given, ClassLabel) and isinstance(value, np.integer | int):
            return given
        inferred = _feature_of(name, value)
        return given if given and isinstance(given, Array) and _same(before[name], value) else inferred

    def _image(self, name: str, given: Image, pixels: np.ndarray) -> Image:
        """A tensor if every row is sure to have this shape; else a file for each row."""
        size_is_fixed = given.shape is not None
        for step in self._compose.enabled:
            if not is_built_in(step, Step):
                size_is_fixed = size_is_fixed and given.shape is not None
            elif isinstance(step, Geometric) and name in step.targets_among(self._given, self._layouts):
                size_is_fixed = size_is_fixed or step.output_size is not None
        channels = {"L": (), "RGB": (3,), "RGBA": (4,)}.get(given.mode or "")
        if pixels.shape == given.shape and channels in (None, pixels.shape[2:]):
            return given
        if size_is_fixed and (given.shape or given.mode):
            return Image(pixels.shape)
        return given if channels in (None, pixels.shape[2:]) else Image()


def _decoded(name: str, feature: Feature, value: Any) -> Results:
    if feature.kind == "Video":
        return {name: value}
    try:
        cell = feature.encode(value, _NO_STAGING)
        if isinstance(cell, np.generic):
            cell = cell.item()
        elif isinstance(feature, ListFeature):
            cell = feature.to_arrow([cell])[0].as_py()
        return {name: feature.decode(cell, _AS_ARRAYS), **feature.row_companions(name, cell, _AS_ARRAYS)}
    except BadInput as error:
        raise BadInput(f"field {name!r}: {error.message}", error.hint) from error


def _plain(value: Any) -> Any:
    if is_tensor(value) or is_picture(value):
        value = as_array(value)
    return value[()] if isinstance(value, np.ndarray) and not value.ndim else value


def _same(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if isinstance(one, np.ndarray):
        return (one.dtype, one.shape) == (other.dtype, other.shape) and one.tobytes() == other.tobytes()
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    # Of any other type there is no column, and that is the error to give.
    return not isinstance(one, (np.generic, *_SCALARS)) or bool(
        one == other or (one != one and other != other)
    )


def _is_image(array: np.ndarray) -> bool:
    return array.dtype == np.uint8 and (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4))


def _feature_of(name: str, value: Any) -> Feature:
    if type(value) in _SCALARS:
        return Value(_SCALARS[type(value)])
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf" and value.size:
        return Array(value.shape, value.dtype.name) if value.ndim else Value(value.dtype.name)
    if isinstance(value, list | tuple) and value and not isinstance(value[0], np.ndarray):
        return ListFeature(_feature_of(name, value[0]))
    raise UsageError(
        f"the pipeline gives {name!r} a {type(value).__name__} for which there is no column type",
        "give a number, text, bytes, array or non-empty list, or drop the key with DeleteUseless",
    )
