import subprocess
import sys

import pytest

import sdcore
from sdcore import images, timeseries, video
from sdcore.loader.class_names import DatasetOpener
from sdcore.recipes.finding import catalogue
from support.catalogue import all_cases

SPELLINGS = [
    value
    for module in (images, timeseries, video)
    for value in vars(module).values()
    if isinstance(value, DatasetOpener)
]


def prepare(address, folder, **options):
    folder.mkdir()
    next(case for case in all_cases() if case.address == address).write(folder)
    sdcore.prepare(address, source=folder, skip_checksum=True, offline=True, workers=1, **options)


def test_spellings_and_recipes_cover_each_other():
    recipes = {recipe.NAME: recipe for recipe in catalogue() if recipe.__module__.startswith("sdrecipes.")}
    scenes = {name for name, recipe in recipes.items() if ".scenes." in recipe.__module__}
    assert {spelling.name for spelling in SPELLINGS} == set(recipes) - scenes - {"demo", "demo-video"}
    assert [s for s in SPELLINGS if s.config and s.config not in recipes[s.name].CONFIGS] == []


def test_a_spelling_takes_the_arguments_of_stable_datasets(tmp_path):
    where = {"processed_cache_dir": tmp_path / "elsewhere", "download_dir": tmp_path / "downloads"}
    prepare("dtd:10", tmp_path / "raw", format="lance", cache_dir=tmp_path / "other")
    (tmp_path / "other/processed").rename(where["processed_cache_dir"])
    assert images.DTD(split="train", config_name="10", storage_format="lance", **where)[0]["label"] == 1
    assert set(images.DTD(config="10", **where)) == {"train", "validation", "test"}


def test_video_arguments_reach_the_loader(tmp_path):
    prepare("ucf101", tmp_path / "raw")
    decoding = sdcore.VideoDecodeConfig(num_frames=2, output="numpy", layout="THWC")
    assert video.UCF101("test", decode_video=decoding)[0]["video"].shape == (2, 16, 32, 3)


def test_a_missing_cache_is_not_built(root):
    with pytest.raises(sdcore.CacheNotFound, match="sd prepare imagenet-100:first-100"):
        images.ImageNet100(split="train", config_name="default")
    assert not root.exists()


def test_a_misspelt_name_does_not_import():
    with pytest.raises(ImportError, match="CIFAR11"):
        from sdcore.images import CIFAR11  # noqa: F401


def test_spellings_leave_the_build_side_alone(tmp_path):
    prepare("beans", tmp_path / "raw")
    code = "import sys, sdcore.timeseries, sdcore.video, sdcore.images as i\n"
    code += "i.Beans('test'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    packages = ("operations", "building", "recipes", "sources", "writers")
    assert [m for m in modules if m.startswith(("sdrecipes", *(f"sdcore.{p}" for p in packages)))] == []
