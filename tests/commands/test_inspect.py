import PIL.Image

import sdcore
from support.numbers import data_files


def test_every_byte_under_the_root_is_accounted_for(sd, numbers, root):
    numbers.prepare()
    numbers.prepare(force=True, split="train")
    sdcore.convert("numbers", "lance")
    sdcore.prepare("demo-video", video="frames", workers=1, limit=2)
    (root / "processed" / "notes.txt").write_text("12345")
    (data_files("numbers")[0].parent / "mine.txt").write_text("123")
    report = sd.json("inspect")
    usage = report["usage"]
    assert (
        usage.pop("total")
        == sum(usage.values())
        == sum(p.stat().st_size for p in root.rglob("*") if p.is_file())
    )
    assert usage["other"] == 8 and usage["superseded"] > 0
    assert usage["caches"] == sum(cache["bytes"] for cache in report["caches"])
    entry = next(
        cache for cache in report["caches"] if cache["variant"] == "lance" and cache["split"] == "test"
    )
    assert (entry["name"], entry["config"], entry["layout"], entry["num_rows"]) == (
        "numbers",
        None,
        "lance-rows",
        20,
    )
    assert (
        sd.json("inspect", root, env={"STABLE_DATASETS_CACHE_DIR": "elsewhere"})["caches"] == report["caches"]
    )


def test_an_address_shows_schema_classes_and_provenance(sd, numbers, tmp_path):
    numbers.write("train", [1, 3, 4])
    numbers.prepare(skip_checksum=True)
    shown = sd("inspect", "numbers", "--preview", tmp_path / "sheet.png").stdout
    lines = [line.split() for line in shown.splitlines()]
    assert ["odd", "2", "10"] in lines and ["text", "Value(dtype=string)"] in lines
    assert all(fact in shown for fact in ("train.txt", "--skip-checksum", "Counting, 1st edition"))
    with PIL.Image.open(tmp_path / "sheet.png") as sheet:
        assert len(sheet.getcolors(1 << 24)) > 100


def test_a_damaged_manifest_is_listed_with_a_warning(numbers):
    path = numbers.prepare().splits[0].path
    (path / "manifest.json").write_text("{")
    train, test = sdcore.inspect().caches
    assert "sd verify" in train.warning and train.num_rows == 200 and test.warning is None


def test_users_text_stays_text(sd, numbers):
    odd = "[bold red]\\x1b[2J:smile:"
    numbers.recipe.write_text(numbers.recipe.read_text().replace('"odd"', f'"{odd}"'))
    numbers.prepare()
    shown = sd("inspect", "numbers", env={"FORCE_COLOR": "1"}).stdout
    assert odd in shown and "\x1b[2J" not in shown
    assert "\x1b" not in sd("inspect", "./\x1b[2J", code=1).stderr
