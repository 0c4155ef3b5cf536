"""Whatever is in a user's source is a row or is counted, and no link shifts a label or repeats a row."""

import os
import random
import shutil
import subprocess
import zipfile

import pytest

import sdcore
from sdcore.events import Caution
from support.catalogue import png, write_archive
from support.environment import need_program
from support.own_data import prepared, rows, write_files


def tree(folder, files, links=""):
    """`files` are paths without the extension, and `links` are NAME>TARGET."""
    write_files(folder, {f"{name}.png": png(seed) for seed, name in enumerate(files.split())})
    for name, target in (link.split(">") for link in links.split()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)
    return folder


def named(splits):
    return {
        split: [
            f"{name} {data.features['label'].names[label]}"
            for name, label in rows(data, "file_name", "label")
        ]
        for split, data in splits.items()
    }


@pytest.mark.parametrize("link", ["bird", "bird.v2", "cat/more", "metadata.csv", "shard.tar"])
@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_a_link_to_a_disk_that_is_gone_stops_the_build(sd, tmp_path, link, on_error):
    disk = tree(tmp_path / "disk", "1")
    pets = tree(tmp_path / "data", "cat/1 dog/1", f"{link}>{disk}")
    before = named(prepared(pets))
    disk.rename(tmp_path / "unmounted")
    done = sd("prepare", pets, "--on-error", on_error, code=1)
    assert f"cannot follow the link {pets / link}" in done.stderr and str(disk) in done.stderr
    assert named(sdcore.load("data")) == before


def test_a_link_to_itself_and_a_broken_link_under_a_recipes_source_stop_it_too(tmp_path):
    with pytest.raises(sdcore.SourceError, match="knot: Too many levels of symbolic links"):
        prepared(tree(tmp_path / "data", "cat/1", "knot>knot"))
    with pytest.raises(sdcore.SourceError, match=r"cannot follow the link .*n01440764"):
        copy = tree(tmp_path / "copy", "train/n02102040/1", "train/n01440764>/gone")
        sdcore.prepare("imagenette", source=copy, skip_checksum=True)


@pytest.mark.parametrize("home", ["data", "elsewhere"])
def test_folders_that_link_to_each_other_give_each_file_once(sd, tmp_path, home):
    classes = [f"c{n:02}" for n in range(12)]
    links = [f"{a}/and-{b}>../{b}" for a in classes for b in classes if a != b]
    tree(tmp_path / home, " ".join(f"{name}/a" for name in classes), " ".join(links))
    if home == "elsewhere":
        tree(tmp_path / "data", "", " ".join(f"{name}>../elsewhere/{name}" for name in classes))
    done = sd("prepare", tmp_path / "data", "--workers", 1)
    assert named(sdcore.load("data")) == {"train": [f"{name}/a.png {name}" for name in classes]}
    assert "links to folders that are read under another name: 132, such as c00/and-c01" in done.stderr


@pytest.mark.parametrize(
    ("files", "links", "expected"),
    [
        ("dog/1 fox/1", "cat>fox", {"train": "dog/1.png dog,fox/1.png fox"}),
        ("cat/1 ../stray/1", "cat/up>../.. top>.", {"train": "cat/1.png cat"}),
        ("cat/1", "dog/2.png>../cat/1.png", {"train": "cat/1.png cat,dog/2.png dog"}),
        ("test/a/1", "val>test", {"validation": "val/a/1.png a", "test": "test/a/1.png a"}),
        ("test/a/1", "val/a>../test/a", {"validation": "val/a/1.png a", "test": "test/a/1.png a"}),
        ("all/7/1", "train/a>../all/7 train/top>..", {"train": "train/a/1.png a"}),
        (
            "train/a/1 test/b/1",
            "train/see>../test test/see>../train",
            {"train": "train/a/1.png a", "test": "test/b/1.png b"},
        ),
    ],
)
def test_which_links_are_followed(tmp_path, files, links, expected):
    found = named(prepared(tree(tmp_path / "data", files, links)))
    assert {split: ",".join(names) for split, names in found.items()} == expected


@pytest.mark.parametrize("seed", range(20))
def test_no_tangle_of_links_repeats_or_loses_a_file(tmp_path, seed):
    draw = random.Random(seed)
    folders = [f"{top}/{a}{b}" for top in ("data", "out") for a in "xyz" for b in ("", "/in")]
    links = [f"{draw.choice(folders)}/link{n}>{tmp_path / draw.choice(folders)}" for n in range(15)]
    tree(tmp_path, " ".join(f"{folder}/1" for folder in folders), " ".join(links))
    reachable, waiting = set(), [tmp_path / "data"]
    while waiting:
        if (path := waiting.pop().resolve()) not in reachable:
            reachable.add(path)
            waiting += path.iterdir() if path.is_dir() else []
    found = [member.path.resolve() for member in sdcore.members(tmp_path / "data")]
    assert sorted(found) == sorted(path for path in reachable if path.is_file())


@pytest.mark.parametrize(
    ("packer", "rows_made", "links"), [(None, 4, 0), ("tar -cf data.tar", 2, 2), ("tar -czf data.tgz", 2, 2)]
)
def test_everything_is_a_row_or_is_counted(sd, tmp_path, packer, rows_made, links):
    source = tree(tmp_path / "data", "cat/1 dog/1 cat/.2", "dog/soft.png>1.png")
    os.link(source / "cat/1.png", source / "dog/hard.png")
    os.mkfifo(source / "cat/pipe.png")
    write_files(source, {"notes.txt": "x"})
    if packer:
        need_program("tar")
        subprocess.run([*packer.split(), "--sort=name", "data"], cwd=tmp_path, check=True)
        source = tmp_path / packer.split()[-1]
    said = sd("prepare", source, "--workers", 1).stderr
    assert f"found {rows_made} images" in said and "ignored 1 other file: 1 .txt" in said
    assert "left out hidden files and folders: 1, such as" in said
    assert "left out pipes, sockets and devices: 1, such as" in said
    assert ("warning: left out links inside archives: 2, such as data/dog/hard.png" in said) == bool(links)


def test_a_link_in_a_zip_within_a_folder_is_counted(tmp_path):
    write_archive(tmp_path / "data/part.zip", {"cat/1.png": png(0), "dog/1.png": png(1)})
    with zipfile.ZipFile(tmp_path / "data/part.zip", "a") as archive:
        link = zipfile.ZipInfo("bird")
        link.external_attr = 0o120777 << 16
        archive.writestr(link, "/disk/bird")
    with pytest.warns(sdcore.DataWarning, match="links inside archives: 1, such as part.zip/bird"):
        assert len(prepared(tmp_path / "data")["train"]) == 2


def test_a_folder_that_gives_no_class_is_named_even_to_the_quiet(sd, tmp_path):
    source = tree(tmp_path / "data", "train/cat/1 train/dog/old/1 test/cat/1")
    (source / "train/bird").mkdir()
    write_files(source, {"train/ant/raw/1.dng": "x", "train/dog/notes/1.txt": "x", "docs/a.md": "x"})
    said = sd("prepare", source, "--quiet", "--workers", 1).stderr
    assert said == "warning: these folders hold no images, so they are no classes: train/ant, train/bird\n"


def test_a_rebuild_says_what_it_lost_and_renumbered(sd, tmp_path):
    source = tree(tmp_path / "data", "train/bird/1 train/cat/1 train/dog/1 test/dog/1")
    prepared(source)
    sdcore.convert("data", to="arrow", limit=9, workers=1)
    shutil.rmtree(source / "train/bird")
    shutil.rmtree(source / "test")
    said = sd("prepare", source, "--quiet", "--workers", 1).stderr
    assert "warning: data@arrow: label has lost 1 of its 3 classes: bird" in said
    assert "is renumbered, so models trained before no longer fit: cat 1 -> 0, dog 2 -> 1" in said
    assert "until they are built again: data@arrow-limit9 test, data@arrow-limit9 train" in said
    assert "warning: the source no longer has the split test, so it is withdrawn" in said
    with pytest.warns(sdcore.DataWarning) as caught:
        sdcore.convert("data", to="arrow", limit=9, workers=1)
    said = " ".join(str(warning.message) for warning in caught)
    assert "cat 1 -> 0, dog 2 -> 1" in said and "no longer has the split test" in said


@pytest.mark.parametrize(
    ("files", "links", "warning"),
    [
        ("train/cat/1", "val>../mount", "the folders of these splits hold no images: validation"),
        ("cat/1 dog/1", "cow>dog", "so they are no classes: cow"),
        ("bus/1 car/1 train/1 train/old/2", "", "ignored 2 outside the folders of the splits"),
        ("test/cat/1", "train.tar>../train.tar", "archives beside media files are not opened"),
    ],
)
def test_a_large_loss_is_a_warning(tmp_path, files, links, warning):
    (tmp_path / "mount").mkdir()
    write_archive(tmp_path / "train.tar", {"cat/1.png": png(0)})
    with pytest.warns(sdcore.DataWarning, match=warning):
        prepared(tree(tmp_path / "data", files, links))


def test_a_rebuild_with_fewer_rows_and_an_updated_tar_warn(tmp_path):
    prepared(source := tree(tmp_path / "data", "cat/1 cat/more/2"))
    (source / "cat/more/2.png").unlink()
    with pytest.warns(sdcore.DataWarning, match="train had 2 rows, and now has 1"):
        prepared(source)
    for mode in ("-cf", "-rf"):
        subprocess.run([need_program("tar"), mode, "twice.tar", "data/cat/1.png"], cwd=tmp_path, check=True)
    with pytest.warns(sdcore.DataWarning, match="holds twice: data/cat/1.png"):
        sdcore.prepare(tmp_path / "twice.tar", workers=1)


def test_a_systems_own_folders_are_no_classes(tmp_path):
    source = tree(tmp_path / "data", "cat/1 dog/1 @eaDir/1.png/THUMB cat/@eaDir/1.png/THUMB lost+found/9")
    assert named(prepared(source)) == {"train": ["cat/1.png cat", "dog/1.png dog"]}


def test_a_class_added_at_the_end_renumbers_nothing(tmp_path):
    source, events = tree(tmp_path / "data", "cat/1 dog/1"), []
    prepared(source)
    assert len(prepared(tree(source, "fox/1"), report=events.append)["train"]) == 3
    assert not any(isinstance(event, Caution) for event in events)
