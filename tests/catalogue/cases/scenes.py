import json
import shutil

import numpy as np

from support.catalogue import Case, png, write_archive
from support.environment import shared
from support.scenes import blender_files, llff_files, matrix

SPLITS = {"train": "train", "validation": "val", "test": "test"}


def view(image, camera, size, focal, **rest):
    intrinsics = np.array([[focal, 0, size[1] / 2], [0, focal, size[0] / 2], [0, 0, 1]])
    row = {"image": image, "camera_to_world": camera, "focal": float(focal), "intrinsics": intrinsics}
    return row | {"image_size": np.array(size)} | rest


def blender_view(image, camera, size, focal, scene):
    depths = {"bounds": np.array([2.0, 6.0]), "near": 2.0, "far": 6.0}
    return view(image, camera, size, focal, pose=camera[:3], forward_facing=False, scene=scene, **depths)


def blender(archive, scene):
    def write(folder):
        others = blender_files("nerf_synthetic/mic/", views=[7]) | llff_files("nerf_llff_data/fern/")
        write_archive(folder / archive, others | blender_files(f"nerf_synthetic/{scene}/"))
        seeds = {split: [100 * offset + n for n in (2, 10, 1)] for offset, split in enumerate(SPLITS)}
        return {
            split: [
                blender_view(png(seed, "RGBA"), matrix(seed), (6, 10), 10, scene) for seed in seeds[split]
            ]
            for split in SPLITS
        }

    return write


def real_lego(folder):
    scene = shutil.copytree(shared("samples/nerf-synthetic/lego"), folder / "lego")

    def row(frame):
        image = (scene / f"{frame['file_path']}.png").read_bytes()
        return blender_view(
            image, np.array(frame["transform_matrix"]), (800, 800), 1111.1110311937682, "lego"
        )

    cameras = {split: (scene / f"transforms_{name}.json").read_text() for split, name in SPLITS.items()}
    return {split: [row(frame) for frame in json.loads(text)["frames"]] for split, text in cameras.items()}


def llff(archive, scene):
    def write(folder):
        write_archive(folder / archive, llff_files("x/room/", 2) | llff_files(f"nerf_llff_data/{scene}/"))

        def row(n):
            depths = {"bounds": np.array([0.9 * (10 + n), 50 + n]) / 7.5, "near": 10.0 + n, "far": 50.0 + n}
            rest = {"pose": lambda pose: pose.shape == (3, 4), "forward_facing": True, "scene": scene}
            return view(png(n), matrix(n)[:3], (6, 10), 12, **depths, **rest)

        return {"train": [row(n) for n in range(1, 8)], "test": [row(0), row(8)]}

    return write


CASES = [
    Case("nerf-synthetic:lego", blender("nerf_example_data.zip", "lego"), note="example"),
    Case("nerf-synthetic:lego", blender("nerf_synthetic.zip", "lego"), note="all"),
    Case("nerf-synthetic:ship", blender("nerf_synthetic.zip", "ship")),
    Case("nerf-synthetic:lego", real_lego, note="real", real=True),
    Case("llff:fern", llff("nerf_example_data.zip", "fern")),
    Case("llff:trex", llff("nerf_llff_data.zip", "trex")),
]
