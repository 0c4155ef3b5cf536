"""NeRF's steps against XRNeRF's values, and scenes from their raw files to batches of rays."""

import json
import pickle

import numpy as np
import pytest

import sdcore
from sdcore.pipelines import Compose
from support.catalogue import pixels, png
from support.environment import shared
from support.scenes import blender_files, llff_files, matrix, write_files
from support.steps import encoded, nerf_steps


def scene(address, source, split="train", cache_dir=None, **options):
    sdcore.prepare(address, source=[source], skip_checksum=True, workers=1, cache_dir=cache_dir, **options)
    variant = f"@{options['variant']}" if "variant" in options else ""
    return sdcore.load(address + variant, split=split, cache_dir=cache_dir)


@pytest.fixture(scope="module")
def lego(tmp_path_factory):
    return scene(
        "nerf-synthetic:lego", shared("samples/nerf-synthetic"), cache_dir=tmp_path_factory.mktemp("r")
    )


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """Red is a pixel's row and green its column."""
    files = blender_files("")
    rows, columns = np.mgrid[:20, :30]
    for view in (2, 10, 1):
        files[f"train/r_{view}.png"] = encoded(
            np.dstack([rows, columns, rows * 0 + view]).astype("u1"), "PNG"
        )
    folder = write_files(tmp_path_factory.mktemp("own"), files)
    return scene("nerf-synthetic:chair", folder, cache_dir=tmp_path_factory.mktemp("root"))


def chosen(results):
    return (np.asarray(results["target_s"]) * 255).round().astype(int).T[:2]


@pytest.mark.parametrize("case", ["plain", "lindisp", "ndc"])
@pytest.mark.parametrize("tensors", [True, False])
def test_lego_matches_xrnerf(lego, case, tensors):
    torch = pytest.importorskip("torch")
    known = json.loads(shared("samples/nerf-synthetic/lego-rays.json").read_text())
    rows, columns = np.array(known["pixels_row_col"]).T

    def pick(results):
        return results | {key: results[key][rows, columns] for key in ("rays_o", "rays_d", "target_s")}

    steps = nerf_steps(ndc=case == "ndc", N_samples=4)
    steps[2]["enable"], steps[4], steps[8]["lindisp"], steps[9]["enable"] = (
        tensors,
        pick,
        case == "lindisp",
        False,
    )
    results = sdcore.SceneDataset(lego, steps)[0]
    expected = known[case] | {"target_s": known["target_s_on_white"]}
    assert results.keys() == expected.keys()
    for key, values in expected.items():
        assert torch.is_tensor(results[key]) == tensors
        np.testing.assert_allclose(
            np.asarray(results[key]), np.float32(values), 0, 1e-4, strict=True, err_msg=key
        )


def test_half_resolution_and_background(lego):
    full, half = (sdcore.SceneDataset(lego, [], half_res) for half_res in (False, True))
    assert (half.H, half.W, half.near, half.far) == (400, 400, 2, 6)
    np.testing.assert_allclose(half.K, [[555.5555, 0, 200], [0, 555.5555, 200], [0, 0, 1]], atol=1e-3)
    np.testing.assert_allclose(
        half.images[0, 200, 200], full.images[0, 400:402, 400:402].mean((0, 1)), atol=1e-6
    )
    assert half.images[0, 0, 0].tolist() == [1, 1, 1]
    assert sdcore.SceneDataset(lego, [], white_background=False).images[0, 0, 0].tolist() == [0, 0, 0]


@pytest.mark.parametrize("iteration", [0, 500])
def test_the_training_list(toy, iteration):
    torch = pytest.importorskip("torch")
    fused, plain = (sdcore.SceneDataset(toy, nerf_steps(sel_n=100)) for _ in range(2))
    plain.pipeline = Compose(plain.pipeline, fuse=False)
    assert len(fused.pipeline.stages) < len(plain.pipeline.stages)
    fused.set_iter(iteration)
    plain.set_iter(iteration)
    results = fused[1]
    torch.testing.assert_close(results, plain[1], atol=0, rtol=0)
    shapes = dict.fromkeys(["rays_o", "rays_d", "viewdirs", "target_s"], (100, 3))
    shapes |= {"near": (100, 1), "far": (100, 1), "z_vals": (100, 64), "pts": (100, 64, 3)}
    assert {key: value.shape for key, value in results.items()} == shapes

    rows, columns = chosen(results)
    assert len(set(zip(rows, columns, strict=True))) == 100
    extent = rows.min(), rows.max(), columns.min(), columns.max()
    assert (extent == (5, 14, 8, 21)) if iteration == 0 else (extent[0] < 5 and extent[3] > 21)
    directions = np.stack([(columns - 15) / 30, (10 - rows) / 30, -np.ones(100)], 1) @ matrix(10)[:3, :3].T
    np.testing.assert_allclose(results["rays_d"], directions, atol=1e-6)

    steps = (results["z_vals"] - 2) / 4 * 63 - torch.arange(64)
    assert steps.abs().max() < 0.5001 and steps[:, 0].min() >= 0 and steps[:, -1].max() <= 1e-5
    assert steps[:, 1:-1].std() == pytest.approx(12**-0.5, abs=0.01)


def test_draws_follow_seed_epoch_iteration_and_view(toy):
    pytest.importorskip("torch")

    def draw(view=0, iteration=600, epoch=0, seed=0):
        rays = pickle.loads(pickle.dumps(sdcore.SceneDataset(toy, nerf_steps(sel_n=8), seed=seed)))
        rays.set_iter(iteration)
        rays.set_epoch(epoch)
        return chosen(rays[view]).tobytes()

    assert len({draw(), draw(), draw(view=1), draw(iteration=601), draw(epoch=1), draw(seed=1)}) == 5


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_set_iter_reaches_running_workers(toy, start):
    torch = pytest.importorskip("torch")
    rays = sdcore.SceneDataset(toy, nerf_steps(sel_n=8)[:-1])
    loader = torch.utils.data.DataLoader(
        rays, None, num_workers=1, persistent_workers=True, multiprocessing_context=start
    )
    for iteration in (3, 700):
        rays.set_iter(iteration)
        for view, results in zip(range(len(toy)), loader, strict=True):
            assert results["iter_n"] == iteration
            assert torch.equal(results["pts"], rays[view]["pts"])


def test_what_a_scene_cannot_do_is_refused(toy):
    pytest.importorskip("torch")
    with pytest.raises(sdcore.UsageError, match="only 10 x 14 pixels"):
        sdcore.SceneDataset(toy, nerf_steps())[0]
    with pytest.raises(sdcore.UsageError, match="half_res"):
        sdcore.SceneDataset(toy, [], max_bytes=1000)
    with pytest.raises(sdcore.UsageError, match="no column pose"):
        sdcore.SceneDataset(toy.remove_columns(["pose"]), [])


def test_a_resized_variant_scales_the_camera(tmp_path):
    folder = write_files(tmp_path / "mic", blender_files("", height=12, width=20))
    rays = sdcore.SceneDataset(scene("nerf-synthetic:mic", folder, resize=6, variant="small"), [])
    np.testing.assert_allclose(rays.K, [[10, 0, 5], [0, 10, 3], [0, 0, 1]])


def test_fern_is_recentred_and_scaled_for_ndc(tmp_path):
    pytest.importorskip("torch")
    table = shared("samples/llff/fern/poses_bounds.npy")
    files = {f"images_8/{n:02}.png": encoded(pixels(n, 12, 16, 3), "PNG") for n in range(20)}
    train = scene("llff:fern", write_files(tmp_path / "fern", files | {table.name: table.read_bytes()}))
    rows = [*train, *sdcore.load("llff:fern", split="test")]
    assert (len(train), len(rows)) == (17, 20)
    poses, stored = (np.array([row[key] for row in rows]) for key in ("pose", "camera_to_world"))
    np.testing.assert_allclose(poses.mean(0), np.eye(4)[:3], atol=0.01)
    # Both splits went through one rigid motion and one scaling.
    np.testing.assert_allclose(
        poses[0, :, :3].T @ poses[-1, :, :3], stored[0, :, :3].T @ stored[-1, :, :3], atol=1e-6
    )
    apart = [np.linalg.norm(cameras[0, :, 3] - cameras[-1, :, 3]) for cameras in (stored, poses)]
    assert apart[0] / apart[1] == pytest.approx(0.75 * 16.99, rel=1e-3)

    rays = sdcore.SceneDataset(train, nerf_steps(sel_n=40, ndc=True))
    assert rays.focal == pytest.approx(3260.526 * 16 / 4032)
    points = rays[0]["pts"]
    assert (rays.near, rays.far) == (0, 1)
    assert points[..., 2].min() == pytest.approx(-1, abs=0.01) and points[..., 2].max() == pytest.approx(
        1, abs=0.01
    )
    assert points[..., :2].abs().max() < 1.5
    assert sdcore.SceneDataset(train, nerf_steps()).near == pytest.approx(1.2, abs=0.1)


@pytest.mark.parametrize(
    ("address", "changes", "words"),
    [
        ("nerf-synthetic:ship", {}, "holds no scene ship; it has lego"),
        ("nerf-synthetic:lego", {"lego/train/r_10.png": None}, "r_10.png"),
        ("nerf-synthetic:lego", {"lego/train/r_10.png": b"text"}, "r_10.png.*not a readable PNG"),
        ("nerf-synthetic:lego", {"lego/transforms_train.json": b"{"}, "transforms_train.json.*line 1"),
        ("nerf-synthetic:lego", {"lego/transforms_train.json": b"{}"}, "no 'frames'"),
        ("llff:fern", {"fern/images_4/extra.png": png(0)}, "10 views, but poses_bounds.npy has 9"),
        ("llff:fern", {"fern/images_4/image001.PNG": png(0, "RGB", 10, 6)}, "6 x 10, but its camera 40 x 24"),
        ("llff:fern", {"fern/poses_bounds.npy": b"text"}, "not a NumPy file"),
    ],
)
def test_bad_raw_files_are_named(tmp_path, address, changes, words):
    files = blender_files("lego/") | llff_files("fern/") | changes
    folder = write_files(tmp_path / "raw", {name: data for name, data in files.items() if data})
    with pytest.raises(sdcore.SdError, match=words):
        scene(address, folder)


def test_a_pose_that_is_being_refined_gets_its_gradient(toy):
    torch = pytest.importorskip("torch")
    shift = torch.zeros(3, 4, requires_grad=True)
    steps = nerf_steps(sel_n=8)
    expected = sdcore.SceneDataset(toy, steps)[0]
    steps.insert(3, lambda results: results | {"pose": results["pose"] + shift})
    points = sdcore.SceneDataset(toy, steps)[0]["pts"]
    points.sum().backward()
    assert points.shape == expected["pts"].shape
    assert shift.grad[:, 3].tolist() == [8 * 64] * 3
