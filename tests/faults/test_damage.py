"""Whatever befalls a file of a cache, `verify` names it and `--repair` brings the rows back."""

import shutil

import pytest

import sdcore
from faults.clips import LAYOUTS, PLAIN, SPLITS, edition_in, everywhere, files_in, holdings, open_split
from faults.damage import flip_a_byte, swap, truncate
from faults.sampling import chance, crossed, some

KINDS = ["flipped", "truncated", "deleted", "swapped"]


def damage(kind, path, root, rng):
    """Returns the files that it changed."""
    if kind == "swapped":
        return {path, swap(path, files_in(root), rng)}
    {"flipped": flip_a_byte, "truncated": truncate, "deleted": lambda *_: path.unlink()}[kind](path, rng)
    return {path}


def stored_files(material, layout):
    built = material.built(layout)
    return [path.relative_to(built) for path in files_in(built)]


def check_no_wrong_row_is_read(root, layout):
    windows = {"window_length": 3} if layout.variant == "frames" else {}
    for split in SPLITS:
        try:
            assert edition_in(
                sdcore.load(layout.address, split, cache_dir=root, verify=True, **windows), split
            )
        except sdcore.CacheDamaged as error:
            assert "sd verify" in str(error)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_file_in_turn(material, tmp_path, kind, layout):
    layout = LAYOUTS[layout]
    files = stored_files(material, layout)
    repaired = some(files, 3, kind, layout)
    assert repaired
    for number, file in enumerate(files):
        print(file)
        material.copy(layout, root := tmp_path / str(number))
        changed = damage(kind, root / file, root, chance(kind, layout, number))
        result = sdcore.verify(cache_dir=root)
        named = {problem.path for cache in result.caches for problem in cache.problems}
        assert not result.ok and named and named <= changed
        # A damaged list or manifest hides the files that only it describes.
        assert named == changed or kind == "swapped"
        if kind in ("truncated", "deleted"):
            assert not sdcore.verify(cache_dir=root, quick=True).ok
        if file in repaired:
            check_no_wrong_row_is_read(root, layout)
            assert sdcore.verify(cache_dir=root, repair=True, workers=1).ok
            assert holdings(root, layout) == everywhere(1)
        shutil.rmtree(root)


@pytest.mark.parametrize(("kind", "layout"), some(crossed(KINDS, LAYOUTS), 1, "command"))
def test_the_command_exits_3_until_it_has_repaired(sd, root, material, kind, layout):
    layout, rng = LAYOUTS[layout], chance("command", kind, layout)
    material.copy(layout, root)
    damage(kind, root / rng.choice(stored_files(material, layout)), root, rng)
    assert "--repair" in sd("verify", code=3).stdout
    sd("verify", "--repair", "--workers", 1)
    assert holdings(root, layout) == everywhere(1)


@pytest.mark.parametrize("layout", some(LAYOUTS, 1, "source"))
def test_a_repair_refuses_a_source_with_other_rows(root, material, layout):
    layout = LAYOUTS[layout]
    material.copy(layout, root)
    next(path for path in files_in(root) if path.suffix in (".arrow", ".lance")).unlink()
    before = files_in(root)
    result = sdcore.verify(repair=True, source=material.source(2), workers=1)
    assert not result.ok and any("other rows" in (cache.remedy or "") for cache in result.caches)
    assert files_in(root) == before


@pytest.mark.parametrize("layout", some(LAYOUTS, 1, "convert"))
def test_damage_never_passes_into_a_conversion_and_both_variants_are_repaired(root, material, layout):
    layout = LAYOUTS[layout]
    material.copy(PLAIN, root)
    sdcore.convert(PLAIN.address, layout.value, workers=1)
    for path in files_in(root):
        if path.suffix in (".arrow", ".lance"):
            flip_a_byte(path, chance("convert", path.suffix))
    with pytest.raises(sdcore.CacheDamaged):
        sdcore.convert(PLAIN.address, layout.value, variant="again", workers=1)
    assert sdcore.verify(repair=True, workers=1).ok
    assert holdings(root, layout) == holdings(root, PLAIN) == everywhere(1)


def test_purge_keeps_the_build_that_a_lost_manifest_named(root, material):
    material.copy(PLAIN, root)
    material.prepare(root, PLAIN, edition=2)
    for manifest in root.glob("processed/*/*/*/*/*/manifest.json"):
        manifest.unlink()
    sdcore.purge(stale=True, older_than="0s")
    assert sdcore.verify(repair=True, workers=1).ok
    assert edition_in(open_split(root, PLAIN, "train"), "train") == 2
