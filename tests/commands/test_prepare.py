import os
import shutil

import pytest

import sdcore
from support.numbers import Numbers, data_files, ids, snapshot


def statuses(result):
    return {split.split: split.status for split in result.splits}


def test_it_ends_with_a_line_of_python_that_opens_the_result(sd, numbers, tmp_path):
    for flags, rows in [([], 200), (["--limit", 7, "--cache-dir", tmp_path / "it's here"], 7)]:
        line = sd(*numbers.command, *flags).stdout.splitlines()[-1].partition(": ")[2]
        assert len(eval(line)) == rows


def test_a_second_prepare_writes_nothing_even_without_its_sources(sd, numbers, root):
    numbers.prepare()
    before = snapshot(root)
    os.utime(numbers.raw / "train.txt")
    assert {split["status"] for split in sd.json(*numbers.command)["results"][0]["splits"]} == {"up to date"}
    shutil.rmtree(numbers.raw)
    assert set(statuses(numbers.prepare(source=None)).values()) == {"up to date"}
    assert snapshot(root) == before


@pytest.mark.parametrize("source_again", [True, False])
def test_an_edit_that_keeps_size_and_time_rebuilds_only_that_split(numbers, source_again):
    numbers.prepare()
    file = numbers.raw / "test.txt"
    was = file.stat()
    numbers.write("test", range(2000, 2020))
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))
    result = numbers.prepare() if source_again else numbers.prepare(source=None)
    assert statuses(result) == {"train": "up to date", "test": "built"}
    assert ids(sdcore.load("numbers", "test"))[0] == 2000


def test_a_new_version_an_edited_recipe_force_and_a_lost_file_each_rebuild(numbers):
    numbers.prepare()
    for old, new in [("1.0.0", "1.1.0"), ("número", "number")]:
        numbers.recipe.write_text(numbers.recipe.read_text().replace(old, new))
        assert statuses(numbers.prepare())["train"] == "built"
    assert sdcore.load("numbers", "train")[1]["text"] == "number 1"
    assert statuses(numbers.prepare(force=True))["train"] == "built"
    data_files("numbers")[0].unlink()
    assert statuses(numbers.prepare()) == {"train": "built", "test": "up to date"}


def test_a_bare_name_keeps_its_meaning_as_variants_come_and_are_rebuilt(numbers):
    assert numbers.prepare(limit=5).address == "numbers@arrow-limit5"
    with pytest.raises(sdcore.CacheNotFound, match="numbers@arrow-limit5"):
        sdcore.load("numbers")
    numbers.prepare(format="lance")
    numbers.prepare()
    numbers.prepare(format="lance", force=True)
    assert "numbers@lance" in repr(sdcore.load("numbers", "train"))
    assert "numbers@arrow " in repr(sdcore.load("numbers", "train", storage_format="arrow"))
    assert numbers.prepare(resize=2, variant="tiny").address == "numbers@tiny"
    assert sdcore.load("numbers@TINY", "train").with_format("numpy")[0]["image"].shape == (2, 3, 3)


def test_reusing_a_name_for_another_source_needs_force(sd, numbers, tmp_path):
    numbers.prepare()
    other = Numbers(tmp_path / "other")
    other.write("train", [42])
    assert "--force" in sd(*other.command, code=1).stderr
    with pytest.raises(sdcore.SdError, match="already stands for"):
        other.prepare(format="lance")
    other.prepare(force=True, split="train")
    with pytest.raises(sdcore.SdError, match="different sources"):
        sdcore.load("numbers")
    assert ids(sdcore.load("numbers", "train")) == [42]


def test_skipped_examples_are_recorded_shown_and_carried_over(sd, numbers):
    numbers.write("train", [1, "2!", 3])
    error = sd(*numbers.command, code=1).stderr
    assert "numbers: example 'line 2!': field 'label'" in error and "--on-error skip" in error
    assert "1 skipped" in sd(*numbers.command, "--on-error", "skip").stdout
    sdcore.convert("numbers", "lance")
    assert "skipped in train: line 2!" in sd("inspect", "numbers@lance").stdout


def test_a_crash_in_a_recipe_names_the_place(sd, numbers):
    numbers.write("train", [1, "crash"])
    error = sd(*numbers.command, code=1).stderr
    assert "after example 'line 1'" in error and "the disk hiccuped" in error and str(numbers.recipe) in error


def test_missing_manual_files_come_with_the_command_to_run(numbers):
    (numbers.raw / "test.txt").unlink()
    with pytest.raises(sdcore.SourceError, match=r"(?s)test\.txt.*sd prepare .* --source"):
        numbers.prepare()
    assert statuses(numbers.prepare(split="train")) == {"train": "built"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "csv"}, "--format is 'csv'"),
        ({"split": "dev"}, "no split 'dev'"),
        ({"name": "../up"}, "not a valid name"),
        ({"name": ""}, "not a valid name"),
        ({"variant": "a/b"}, "not a valid variant"),
        ({"variant": "lance"}, "'lance' is reserved"),
        ({"variant": "arrow", "limit": 3}, "give 'arrow-limit3'"),
        ({"limit": 0}, "--limit is 0"),
        ({"workers": 0}, "--workers is 0"),
        ({"shard_size": "big"}, "not a size"),
        ({"on_error": "ignore"}, "--on-error is"),
        ({"video": "frames"}, "no video column"),
        ({"codec": "jpeg"}, "only to frames"),
    ],
)
def test_wrong_usage_builds_nothing(numbers, root, options, cause):
    with pytest.raises(sdcore.UsageError, match=cause):
        numbers.prepare(**options)
    assert not list(root.rglob("manifest.json"))


def test_one_failure_does_not_stop_the_other_recipes(sd, tmp_path):
    (tmp_path / "demo").mkdir()
    done = sd("prepare", "cifar1O", "demo@lance", code=2, cwd=tmp_path)
    assert "did you mean cifar10" in done.stderr
    assert len(sdcore.load("demo@lance", "test")) == 400


def test_the_two_halves_of_the_root_can_move(sd, numbers, root, tmp_path):
    sd(*numbers.command, "--processed-cache-dir", tmp_path / "fast", "--quiet")
    assert not root.exists()
    assert len(sdcore.load("numbers", "test", processed_cache_dir=tmp_path / "fast")) == 20


def test_a_recipe_file_and_the_module_beside_it_reach_workers(sd, tmp_path):
    (tmp_path / "squaring.py").write_text("def square(n):\n    return n * n\n")
    (tmp_path / "squares.py").write_text("""
from sdcore import BaseDatasetBuilder, DatasetInfo, Features, Value
from squaring import square

class Squares(BaseDatasetBuilder):
    CONFIGS = ["few", "many"]
    DEFAULT_CONFIG = "few"
    def _info(self):
        return DatasetInfo(Features(n=Value("int64")))
    def _parts(self, data_path, split):
        return range(3 if self.config == "few" else 5)
    def _generate_part(self, data_path, split, part):
        yield part, {"n": square(part)}
""")
    sd("prepare", "squares.py:many", "squares.py", "--workers", 2, cwd=tmp_path)
    assert sdcore.load("squares", "train")["n"] == [0, 1, 4]
    assert len(sdcore.load("squares:many", "train")) == 5
    (tmp_path / "squaring.py").write_text("def square(n):\n    return -n * n\n")
    sd("prepare", "squares.py", "--workers", 1, cwd=tmp_path)
    assert sdcore.load("squares:few", "train")["n"] == [0, -1, -4]


def test_another_package_offers_a_recipe(sd, numbers):
    site = numbers.recipe.parent
    (record := site / "counting-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: counting\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(
        "[sd.recipes]\ncounting = numbers_recipe:Numbers\nbroken = nowhere:X\n"
    )
    env = {"PYTHONPATH": str(site)}
    assert [recipe["name"] for recipe in sd.json("list", "counting", env=env)["recipes"]] == ["counting"]
    sd("prepare", "counting", "--source", numbers.raw, "--shard-size", 9000, "--workers", 2, env=env)
    assert ids(sdcore.load("counting", "train")) == list(range(200))
    assert "nowhere" in sd("prepare", "broken", env=env, code=1).stderr


def test_a_recipe_without_assets_is_handed_the_source_and_remembers_it(tmp_path):
    class Words(sdcore.BaseDatasetBuilder):
        def _info(self):
            return sdcore.DatasetInfo({"word": sdcore.Value("string")})

        def _generate_examples(self, data_path, split):
            yield from ((word, {"word": word}) for word in data_path.read_text().split())

    (text := tmp_path / "words.txt").write_text("one two")
    sdcore.prepare(Words, source=text)
    text.write_text("three")
    sdcore.prepare(Words)
    assert sdcore.load("words", "train")["word"] == ["three"]
