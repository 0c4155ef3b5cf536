"""Fit a tiny NeRF, and save a held-out view beside its rendering.

With no --scene it makes a toy scene of three balls. For a prepared one: --scene nerf-synthetic:lego
"""

import argparse
import json
import math
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

import sdcore

START = [
    {"type": "Sample"},
    {"type": "DeleteUseless", "keys": ["images", "poses", "i_data", "idx"]},
    {"type": "ToTensor", "keys": ["pose", "target_s"]},
    {"type": "GetRays"},
]
DEPTHS = [{"type": "GetBounds"}, {"type": "GetZvals", "N_samples": 24}]
SELECT = {"type": "SelectRays", "sel_n": 256, "precrop_iters": 30, "precrop_frac": 0.5}
TRAIN = [*START, SELECT, *DEPTHS, {"type": "PerturbZvals"}, {"type": "GetPts"}]
RENDER = [*START, {"type": "FlattenRays"}, *DEPTHS, {"type": "GetPts"}]


class TinyNerf(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = nn.Sequential(nn.Linear(24, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 4))

    def forward(self, pts: torch.Tensor, z_vals: torch.Tensor) -> torch.Tensor:
        """The colour of each ray, over white."""
        angles = torch.cat([pts * 2**octave for octave in range(4)], -1)
        field = self.net(torch.cat([angles.sin(), angles.cos()], -1))[:, :-1]
        thickness = nn.functional.softplus(field[..., 3] - 1) * z_vals.diff()
        weights = (thickness - thickness.cumsum(1)).exp() * (1 - (-thickness).exp())
        return 1 + (weights[..., None] * (field[..., :3].sigmoid() - 1)).sum(1)


def fit(splits: sdcore.StableDatasetDict, iterations: int, half_res: bool, picture: Path) -> None:
    torch.manual_seed(0)
    rays, model = sdcore.SceneDataset(splits["train"], TRAIN, half_res), TinyNerf()
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)
    for iteration, view in enumerate(torch.randint(len(rays), (iterations,))):
        rays.set_iter(iteration)
        batch = rays[view]
        optimizer.zero_grad()
        nn.functional.mse_loss(model(batch["pts"], batch["z_vals"]), batch["target_s"]).backward()
        optimizer.step()

    batch = sdcore.SceneDataset(splits["test"].select([0]), RENDER, half_res)[0]
    with torch.no_grad():
        pieces = map(model, batch["pts"].split(4096), batch["z_vals"].split(4096))
        rendered = torch.cat(list(pieces)).reshape(batch["target_s"].shape)
    Image.fromarray((torch.cat([batch["target_s"], rendered], 1) * 255).byte().numpy()).save(picture)
    print(f"saved {picture}; PSNR {-10 * (rendered - batch['target_s']).square().mean().log10():.1f}")


def toy_view(turn: float, side: int = 48) -> tuple[np.ndarray, np.ndarray]:
    """A camera on a circle around a red, a green and a blue ball, and what it sees."""
    back = np.array([0.8 * math.cos(turn), 0.8 * math.sin(turn), 0.6])
    right = np.array([-math.sin(turn), math.cos(turn), 0])
    pose = np.vstack([np.array([right, np.cross(back, right), back, 4 * back]).T, [0, 0, 0, 1]])
    rows, columns = np.mgrid[:side, :side] / side - 0.5
    rays = np.dstack([0.7 * columns, -0.7 * rows, -np.ones_like(rows)]) @ pose[:3, :3].T
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    pixels = np.zeros((side, side, 4), np.uint8)
    balls = [(0.7 * np.array([math.cos(2.1 * n), math.sin(2.1 * n), 0]) - 4 * back, n) for n in range(3)]
    for centre, channel in sorted(balls, key=lambda ball: -np.linalg.norm(ball[0])):
        hit = centre @ centre - (rays @ centre) ** 2 < 0.55**2
        pixels[hit] = [*(40 + 190 * np.eye(3)[channel]), 255]
    return pose, pixels


def toy_scene(folder: Path) -> sdcore.StableDatasetDict:
    """Written in the layout of NeRF's Blender scenes, so that their recipe reads it."""
    (scene := folder / "balls").mkdir()
    for split, turns in {"train": np.arange(24) * math.tau / 24, "val": [2.0], "test": [0.4]}.items():
        frames = []
        for number, (pose, pixels) in enumerate(map(toy_view, turns)):
            Image.fromarray(pixels).save(scene / f"{split}_{number}.png")
            frames.append({"file_path": f"{split}_{number}", "transform_matrix": pose.tolist()})
        cameras = {"camera_angle_x": 2 * math.atan(0.35), "frames": frames}
        (scene / f"transforms_{split}.json").write_text(json.dumps(cameras))
    sdcore.prepare("nerf-synthetic:chair", source=[scene], cache_dir=folder / "root")
    return sdcore.load("nerf-synthetic:chair", cache_dir=folder / "root")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, nargs="?", default="nerf.png")
    parser.add_argument("--scene")
    parser.add_argument("--iterations", type=int, default=300)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        splits = sdcore.load(options.scene) if options.scene else toy_scene(Path(scratch))
        fit(splits, options.iterations, bool(options.scene), options.picture)
