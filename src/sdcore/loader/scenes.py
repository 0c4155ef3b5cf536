"""Feeds the views of a scene to a NeRF pipeline."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from sdcore.errors import UsageError
from sdcore.features.image.resizing import resize
from sdcore.loader.shared_counter import SharedCounter
from sdcore.pipelines.core.compose import Compose, Steps
from sdcore.pipelines.core.step_files import read_steps
from sdcore.user_code import not_the_end

if TYPE_CHECKING:
    from sdcore.loader.dataset import StableDataset

_COLUMNS = ("image", "pose", "intrinsics", "bounds")


class SceneDataset:
    """Item `idx` is what the pipeline makes of `poses`, `images`, `i_data`, `idx` and `iter_n`.

    All views are decoded once and held as float32, up to `max_bytes`. Draws depend on `seed`, the epoch,
    the iteration and `idx`.
    """

    def __init__(
        self,
        ds: StableDataset,
        pipeline: Steps,
        half_res: bool = False,
        white_background: bool = True,
        *,
        seed: int = 0,
        max_bytes: int = 8 << 30,
    ) -> None:
        _check_is_scene(ds)
        self._views = ds.with_format("numpy")
        self.half_res, self.white_background, self.seed = half_res, white_background, operator.index(seed)
        self._iteration, self._epoch = SharedCounter(), SharedCounter()
        self._images: np.ndarray | None = None

        first = self._views[0]
        self._stored_size = first["image"].shape[:2]
        self.H, self.W = (max(side // 2, 1) if half_res else side for side in self._stored_size)
        if (size := len(ds) * self.H * self.W * 12) > max_bytes:
            raise UsageError(
                f"the views take {size:,} bytes once decoded, over max_bytes={max_bytes:,}",
                "use half_res=True or a variant made with --resize, or raise max_bytes",
            )
        # Decoded now, so that forked workers share one copy.
        self._images, cameras = self._decode()
        self.K = self._intrinsics(cameras)
        self.focal = float(self.K[0, 0])
        self.poses = np.tile(np.eye(4, dtype=np.float32), (len(ds), 1, 1))
        self.poses[:, :3] = [camera["pose"][:3, :4] for camera in cameras]
        self.i_data = np.arange(len(ds))
        self.poses.flags.writeable = self.i_data.flags.writeable = False
        self.forward_facing = bool(first.get("forward_facing", False))

        steps = read_steps(pipeline)
        self.near = min(float(camera["bounds"][0]) for camera in cameras)
        self.far = max(float(camera["bounds"][1]) for camera in cameras)
        self.pipeline = Compose(pipeline if isinstance(pipeline, Compose) else steps, scene=self._scene())
        if self.forward_facing and any(type(step).__name__ == "ToNDC" for step in self.pipeline.enabled):
            self.near, self.far = 0.0, 1.0
            self.pipeline = Compose(steps, scene=self._scene(), fuse=self.pipeline.fuse)

    def _scene(self) -> dict[str, Any]:
        return {"H": self.H, "W": self.W, "K": self.K, "near": self.near, "far": self.far}

    def _intrinsics(self, cameras: list[dict[str, Any]]) -> np.ndarray:
        """Scaled to the pixels that are served, which `half_res` or a resized variant may have shrunk."""
        K = np.array(cameras[0]["intrinsics"], np.float64)
        if not all(np.allclose(camera["intrinsics"], K, rtol=1e-5) for camera in cameras):
            raise UsageError(
                "the views have different intrinsics, but a pipeline gets one K",
                "use ds.filter to keep the views of one camera",
            )
        height, width = cameras[0].get("image_size", self._stored_size)
        K[0] *= self.W / width
        K[1] *= self.H / height
        return K

    @property
    def images(self) -> np.ndarray:
        """Views x H x W x 3 in [0, 1], read-only."""
        if self._images is None:
            self._images = self._decode()[0]
        return self._images

    def _decode(self) -> tuple[np.ndarray, list[dict[str, Any]]]:
        """The pixels of all views, and the rest of their rows."""
        cameras = []
        images = np.empty((len(self), self.H, self.W, 3), np.float32)
        for number, image in enumerate(images):
            cameras.append(self._views[number])
            stored = cameras[-1].pop("image")
            if stored.shape[:2] != self._stored_size:
                raise UsageError(
                    f"view {number} has the size {stored.shape[:2]}, but view 0 has {self._stored_size}",
                    "use ds.filter to keep the views of one camera",
                )
            pixels = np.atleast_3d(stored).astype(np.float32) / 255
            if self.half_res:
                pixels = resize(pixels, (self.H, self.W), "box")
            alpha = pixels[..., 3] if pixels.shape[2] == 4 and self.white_background else None
            for channel in range(3):
                colour = pixels[..., channel if pixels.shape[2] > 2 else 0]
                image[..., channel] = colour if alpha is None else colour * alpha + (1 - alpha)
        images.flags.writeable = False
        return images, cameras

    @property
    def iter_n(self) -> int:
        return self._iteration.value

    def set_iter(self, n: int) -> None:
        """Reaches running DataLoader workers; items that they have already prefetched keep the old value."""
        self._iteration.value = operator.index(n)

    def set_epoch(self, epoch: int) -> None:
        self._epoch.value = operator.index(epoch)

    def __len__(self) -> int:
        return len(self._views)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"view {index} is outside a scene of {len(self)} views")
        idx, iter_n = operator.index(index) % len(self), self.iter_n
        results = {"poses": self.poses, "images": self.images, "i_data": self.i_data}
        seed = self.seed, self._epoch.value, iter_n, idx
        try:
            return self.pipeline(results | {"idx": idx, "iter_n": iter_n}, seed)
        except IndexError as error:
            raise not_the_end(idx, error) from error

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[index] for index in range(len(self)))

    def __getstate__(self) -> dict[str, Any]:
        # A pickle carries paths; a spawned worker decodes the views for itself.
        return {**vars(self), "_images": None}


def _check_is_scene(ds: Any) -> None:
    if isinstance(ds, dict):
        raise UsageError("a SceneDataset takes one split", 'open it with sdcore.load(..., split="train")')
    if absent := [name for name in _COLUMNS if name not in ds.features]:
        raise UsageError(
            f"the dataset is not a scene: it has no column {', '.join(absent)}",
            "use nerf-synthetic:SCENE or llff:SCENE, or a recipe with their columns",
        )
    if not len(ds):
        raise UsageError("the scene has no views")
