"""The camera keys that instant-ngp and nerfstudio write are used or refused."""

import json

import numpy as np
import PIL.Image
import pytest

import sdcore
from support.scenes import blender_files, matrix, write_files
from support.steps import encoded

CAMERA = {"fl_x": 14, "fl_y": 9, "cx": 4.25, "cy": 3.5}


def scene(folder, keys, frame_keys=None, **more_files):
    """Three views of 10 x 6. `frame_keys` go to the second."""
    files = blender_files("")
    frames = json.loads(files["transforms_train.json"])["frames"]
    frames[1] |= frame_keys or {}
    files["transforms_train.json"] = json.dumps(keys | {"frames": frames}).encode()
    source = write_files(folder / "mic", files | more_files)
    sdcore.prepare("nerf-synthetic:mic", source=[source], skip_checksum=True, workers=1)
    return sdcore.load("nerf-synthetic:mic", split="train")


def numbers(row):
    return np.asarray(row["intrinsics"])[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"camera_angle_x": np.pi / 2}, [5, 5, 5, 3]),
        ({"camera_angle_x": np.pi / 2, "camera_angle_y": np.pi / 2}, [5, 3, 5, 3]),
        ({"y_fov": 90}, [3, 3, 5, 3]),
        (CAMERA | {"camera_angle_x": 1, "camera_model": "OPENCV", "k1": 0.0}, [14, 9, 4.25, 3.5]),
        (CAMERA | {"w": 40, "h": 24}, [3.5, 2.25, 1.0625, 0.875]),
    ],
)
def test_intrinsics(tmp_path, keys, expected):
    assert numbers(scene(tmp_path, keys)[0]) == pytest.approx(expected)


@pytest.mark.parametrize("centres", [False, True])
def test_each_ray_projects_back_onto_its_pixel(tmp_path, centres):
    steps = [{"type": "Sample"}, {"type": "GetRays", "pixel_centers": centres}]
    rays = sdcore.SceneDataset(scene(tmp_path, CAMERA), steps)[0]
    points = rays["rays_o"] + 3 * rays["rays_d"]
    x, y, z = np.moveaxis((points - matrix(2)[:3, 3]) @ matrix(2)[:3, :3] * [1, -1, -1], 2, 0)
    pixels = [9 * y / z + 3.5, 14 * x / z + 4.25]
    np.testing.assert_allclose(pixels, np.mgrid[:6, :10] + centres / 2, atol=1e-4)


def test_a_frame_has_its_own_camera(tmp_path):
    views = scene(tmp_path, CAMERA, {"camera_angle_x": np.pi / 2, "cy": 1})
    assert numbers(views[0]) == [14, 9, 4.25, 3.5]
    assert numbers(views[1]) == pytest.approx([5, 9, 4.25, 1])
    with pytest.raises(sdcore.UsageError, match="different intrinsics"):
        sdcore.SceneDataset(views, [])


@pytest.mark.parametrize(
    ("keys", "frame_keys", "words"),
    [
        (CAMERA | {"k1": 0.05, "p2": -0.01}, {}, "k1 is 0.05, p2 is -0.01"),
        (CAMERA, {"k2": 0.1}, "k2 is 0.1"),
        (CAMERA | {"camera_model": "OPENCV_FISHEYE"}, {}, "camera_model is OPENCV_FISHEYE"),
        (CAMERA | {"w": 6, "h": 10}, {}, "10 x 6, but its camera 6 x 10"),
        (CAMERA, {"fl_y": 0}, "fl_y is 0"),
        ({}, CAMERA, "no 'camera_angle_x'"),
    ],
)
def test_what_is_not_a_pinhole_of_the_picture_is_refused(tmp_path, keys, frame_keys, words):
    with pytest.raises(sdcore.SdError, match=words):
        scene(tmp_path, keys, frame_keys)


def test_a_view_that_exif_would_turn_is_refused(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 3
    turned = encoded(np.zeros((6, 10, 3), "u1"), exif=exif)
    with pytest.raises(sdcore.BadInput, match="EXIF orientation"):
        scene(tmp_path, CAMERA, {"file_path": "turned.jpg"}, **{"turned.jpg": turned})
