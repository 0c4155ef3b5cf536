import runpy
import subprocess
import sys

import pytest

import sdcore
from sdcore import BaseDatasetBuilder, DatasetSource, DownloadInfo, UsageError
from sdcore.operations.listing import describe_recipe
from support.environment import PROJECT


def names(*args, **options):
    return [recipe.name for recipe in sdcore.list_recipes(*args, **options)]


def test_a_summary_holds_the_default_configs_facts():
    (summary,) = sdcore.list_recipes("imagenette")
    assert (summary.modality, summary.access) == ("images", "open")
    assert (summary.configs, summary.default_config) == (("full", "320px", "160px"), "full")
    assert summary.download_bytes == 1_557_161_267


def test_a_size_is_given_only_when_every_needed_file_has_one():
    sizes = {recipe.name: recipe.download_bytes for recipe in sdcore.list_recipes()}
    assert sizes["beans"] == 143_812_152 + 18_504_213 + 17_708_541
    assert sizes["celeb-a"] == 1_443_490_838 + 26_721_026 + 2_836_386
    assert sizes["imagenet-1k"] is None


@pytest.mark.parametrize(
    ("text", "found"),
    [("IMAGENET_1K ilsvrc", ["imagenet-1k"]), ("textures", ["dtd"]), ("zero-shot", ["awa2"]), (".*", [])],
)
def test_text_searches_names_titles_and_configs(text, found):
    assert names(text) == found


def test_modality_filters():
    assert {"ucf101", "clevrer"} <= set(names(modality="video")) - set(names(modality="Images"))
    assert names(modality="audio") == names(modality="timeseries")
    with pytest.raises(UsageError, match="choose one of images"):
        names(modality="smell")


def test_another_packages_recipe_is_described():
    class Pets(BaseDatasetBuilder):
        SOURCE = DatasetSource(assets={"train": DownloadInfo(filename="pets.zip", size=5, manual=True)})

    summary = describe_recipe(Pets)
    assert (summary.name, summary.modality, summary.access, summary.download_bytes) == (
        "pets",
        "other",
        "manual",
        5,
    )


def test_listing_imports_no_heavy_library():
    code = "import sdcore, sys; sdcore.list_recipes(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {"PIL", "av", "lance", "torch", "soundfile", "httpx", "h5py", "scipy", "cv2", "libarchive"}
    assert "sdrecipes.video.ucf101" in modules
    assert heavy & set(modules) == set()


def test_the_catalogue_page_is_current():
    generator = runpy.run_path(str(PROJECT / "docs/generate_catalogue.py"))
    stored = generator["PAGE"].read_text(encoding="utf-8")
    assert stored == generator["page"](), "run python docs/generate_catalogue.py"
