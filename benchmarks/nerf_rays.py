"""XRNeRF's training list, as a pipeline and as the plain torch that it is measured against."""

import json
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from sdcore import SceneDataset

RAYS, SAMPLES = 1024, 64
STEPS = [
    {"type": "Sample"},
    {"type": "DeleteUseless", "keys": ["images", "poses", "i_data", "idx"]},
    {"type": "ToTensor", "keys": ["pose", "target_s"]},
    {"type": "GetRays"},
    {"type": "SelectRays", "sel_n": RAYS, "precrop_iters": 500, "precrop_frac": 0.5},
    {"type": "GetViewdirs"},
    {"type": "ToNDC", "enable": False},
    {"type": "GetBounds"},
    {"type": "GetZvals", "lindisp": False, "N_samples": SAMPLES},
    {"type": "PerturbZvals"},
    {"type": "GetPts"},
    {"type": "DeleteUseless", "keys": ["pose", "iter_n"]},
]


def write_scene(folder: Path, views: int = 8) -> Path:
    """A scene with lego's camera and 800 x 800 RGBA views. What they show does not affect the work."""
    folder.mkdir()
    Image.fromarray(np.full((800, 800, 4), 200, np.uint8)).save(folder / "view.png")
    frames = [{"file_path": "view", "transform_matrix": np.eye(4).tolist()}] * views
    (folder / "transforms_train.json").write_text(json.dumps({"camera_angle_x": 0.69111, "frames": frames}))
    return folder


def all_rays_then_some(scene: SceneDataset, poses: torch.Tensor, images: torch.Tensor, view: int) -> dict:
    """Computes every ray of the view, and draws from them by a permutation of all pixels."""
    pose, K = poses[view, :3], scene.K
    rows, columns = torch.meshgrid(torch.arange(float(scene.H)), torch.arange(float(scene.W)), indexing="ij")
    camera = torch.stack(
        [(columns - K[0, 2]) / K[0, 0], (K[1, 2] - rows) / K[1, 1], -torch.ones_like(rows)], -1
    )
    directions = (camera[..., None, :] * pose[:, :3]).sum(-1)
    pixels = torch.stack([rows, columns], -1).reshape(-1, 2)
    row, column = pixels[np.random.permutation(len(pixels))[:RAYS]].long().T
    origins, directions = pose[:, 3].expand(directions.shape)[row, column], directions[row, column]
    near, far = torch.full((RAYS, 1), scene.near), torch.full((RAYS, 1), scene.far)
    depths = torch.lerp(near, far, torch.linspace(0, 1, SAMPLES))
    edges = torch.cat([near, (depths[:, 1:] + depths[:, :-1]) / 2, far], 1)
    depths = torch.lerp(edges[:, :-1], edges[:, 1:], torch.rand(depths.shape))
    return {
        "rays_o": origins,
        "rays_d": directions,
        "target_s": images[view][row, column],
        "viewdirs": directions / directions.norm(dim=-1, keepdim=True),
        "near": near,
        "far": far,
        "z_vals": depths,
        "pts": origins[:, None] + directions[:, None] * depths[..., None],
    }
