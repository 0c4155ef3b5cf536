"""Tiny scenes in the layouts of NeRF's two datasets."""

import io
import json

import numpy as np

from support.catalogue import png

ANGLE = 2 * np.arctan(0.5)


def matrix(seed):
    """A camera near the origin that looks roughly along -z."""
    rng = np.random.default_rng(seed)
    rotation, scales = np.linalg.qr(np.eye(3) + rng.normal(0, 0.05, (3, 3)))
    return np.block([[rotation * np.sign(scales.diagonal()), rng.normal(0, 1, (3, 1))], [np.eye(4)[3]]])


def blender_files(prefix, views=(2, 10, 1), height=6, width=10):
    """`views` are in an order that neither sorting by text nor by number gives."""
    files = {}
    for offset, split in enumerate(["train", "val", "test"]):
        frames = []
        for view in views:
            seed = 100 * offset + view
            files[f"{prefix}{split}/r_{view}.png"] = png(seed, "RGBA", height, width)
            files[f"{prefix}{split}/r_{view}_depth_0001.png"] = png(0)
            frames.append({"file_path": f"./{split}/r_{view}", "transform_matrix": matrix(seed).tolist()})
        cameras = json.dumps({"camera_angle_x": ANGLE, "frames": frames})
        files[f"{prefix}transforms_{split}.json"] = cameras.encode()
    return files


def llff_files(prefix, count=9):
    """Full-size views are 40 x 24 with a focal length of 48; view n has depths from 10 + n to 50 + n."""
    table = []
    for view in range(count):
        right, up, backwards, centre = matrix(view)[:3].T
        table.append([*np.array([-up, right, backwards, centre, [24, 40, 48]]).T.flat, 10 + view, 50 + view])
    buffer = io.BytesIO()
    np.save(buffer, np.array(table))
    files = {f"{prefix}images_4/image{view:03}.PNG": png(view) for view in reversed(range(count))}
    others = {f"{prefix}trimesh.png": png(0), f"{prefix}images/IMG_1.JPG": b""}
    return files | others | {f"{prefix}poses_bounds.npy": buffer.getvalue()}


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
