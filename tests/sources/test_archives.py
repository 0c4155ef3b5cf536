import gzip
import io
import os
import pickle
import random
import subprocess
import sys
import tarfile
import tracemalloc
import zipfile

import pytest

from sdcore.errors import MissingExtra, SourceError
from sdcore.sources.archives import Archive, members, read_member
from support import catalogue
from support.environment import need_program

FILES = {
    "set/cat/a.JPG": random.Random(0).randbytes(200_000),
    "set/dog/b.txt": b"\xef\xbb\xbfone\r\ntwo\r\n",
    "set/dog/empty": b"",
    "set/z.bin": random.Random(1).randbytes(1024),
}
CLUTTER = {"set/.DS_Store": b"x", "__MACOSX/set/a.JPG": b"x", "set/.git/config": b"x"}
KINDS = ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz", "rar"]


def packed(kind, files):
    prefix = "./" if kind.startswith("tar") else ""
    return catalogue.archive(f"x.{kind}", {prefix + name: content for name, content in files.items()})


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return save


def source_of(kind, files, save):
    if kind != "folder":
        return save(f"data.{kind}", packed(kind, files))
    for name, content in files.items():
        save(f"data/{name}", content)
    return save("data/.marker", b"").parent


def contents(source):
    return {member.name: member.read() for member in members(source)}


@pytest.mark.parametrize("kind", [*KINDS, "folder"])
def test_every_packaging_gives_the_same_files(kind, save):
    source = source_of(kind, FILES | CLUTTER, save)
    assert list(contents(source).items()) == list(FILES.items())
    assert {member.name: member.open().read() for member in members(source)} == FILES
    assert read_member(source, "dog/b.txt") == FILES["set/dog/b.txt"]
    assert [member.text() for member in members(source) if member.suffix == ".txt"] == ["one\ntwo\n"]
    first = next(members(source))
    assert (first.filename, first.folder, first.stem, first.suffix) == ("a.JPG", "cat", "a", ".jpg")
    assert (first.size, first.path is not None) == (200_000, kind == "folder")
    with pytest.raises(SourceError, match=r"holds no og/b\.txt"):
        read_member(source, "og/b.txt")


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz"])
def test_members_can_be_read_later_and_backwards(kind, save):
    listed = list(members(source_of(kind, FILES, save)))
    assert {member.name: member.read() for member in reversed(listed)} == FILES


def test_a_rar_member_that_was_passed_says_so(save):
    with pytest.raises(SourceError, match="one pass"):
        list(members(source_of("rar", FILES, save)))[-2].read()


@pytest.mark.parametrize("outer", ["zip", "tar", "tar.gz", "rar"])
@pytest.mark.parametrize("inner", ["zip", "tar", "tar.gz", "rar"])
def test_nested_archives(outer, inner, save):
    source = source_of(outer, {f"{n}.{inner}": packed(inner, FILES) for n in "ab"}, save)
    assert [{file.name: file.read() for file in member.members()} for member in members(source)] == [
        FILES
    ] * 2


def test_nesting_is_limited(save):
    content = b"core"
    for _ in range(6):
        content = packed("zip", {"inner.zip": content})
    member = next(members(save("deep.zip", content)))
    for _ in range(3):
        member = next(member.members())
    with pytest.raises(SourceError, match="more than 4 archives deep"):
        next(member.members())


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_byte_slices_read_as_one_archive(kind, save):
    whole = packed(kind, FILES)
    slices = [
        save(f"part-{start:06}", whole[start : start + 70_001]) for start in range(0, len(whole), 70_001)
    ]
    assert contents(slices) == FILES
    for incomplete in (slices[1:], slices[:-1], slices[::2]):
        with pytest.raises(SourceError, match="part-"):
            contents(incomplete)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("damage", ["cut", "empty", "page"])
def test_a_broken_archive_fails_by_name(kind, damage, save):
    content = {"cut": packed(kind, FILES)[:100_000], "empty": b"", "page": b"<html>Not found</html>"}[damage]
    with pytest.raises(SourceError, match=f"broken.{kind}"):
        contents(save(f"broken.{kind}", content))


@pytest.mark.parametrize("kind", ["zip", "tar.gz", "tar.xz"])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_flipped_byte_fails_by_name(kind, streamed, save):
    content = bytearray(packed(kind, FILES))
    content[100_000] ^= 1
    with pytest.raises(SourceError, match="flipped"):
        for member in members(save(f"flipped.{kind}", content)):
            member.open().read() if streamed else member.read()


def test_a_tar_cut_or_blanked_at_any_header_is_not_complete(save):
    whole = packed("tar", {name: bytes([1]) * 512 for name in "abc"})
    for at in (1024, 2048, 3072, 1100):
        for name, content in [("cut.tar", whole[:at]), ("cut.tar.gz", gzip.compress(whole[:at]))]:
            with pytest.raises(SourceError, match="breaks off"):
                contents(save(name, content))
    with pytest.raises(SourceError, match="after its end marker"):
        contents(save("blank.tar", whole[:1024] + bytes(512) + whole[1536:]))


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.GNUTYPE_LONGNAME])
def test_a_huge_claimed_size_is_refused_before_reading(kind, save):
    entry = tarfile.TarInfo("huge")
    entry.size, entry.type = 1 << 40, kind
    with pytest.raises(SourceError, match=str(1 << 40)):
        contents(save("huge.tar", entry.tobuf(tarfile.GNU_FORMAT)))


def test_memory_does_not_grow_with_a_tars_members(save):
    source = save("many.tar", tarfile.TarInfo("a").tobuf() * 4000 + bytes(1024))
    next(members(source))
    tracemalloc.start()
    count = sum(1 for _ in members(source))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 4000
    assert peak < 1_400_000


def test_links_are_left_out_and_names_stay_relative(tmp_path):
    with tarfile.open(tmp_path / "odd.tar", "w") as archive:
        for name, kind in [("../../up", tarfile.REGTYPE), ("/abs", tarfile.REGTYPE), ("ln", tarfile.SYMTYPE)]:
            entry = tarfile.TarInfo(name)
            entry.type = kind
            archive.addfile(entry)
    assert list(contents(tmp_path / "odd.tar")) == ["up", "abs"]


def test_a_sparse_tar_member_reads_with_its_holes(save, tmp_path):
    with save("holes", b"start").open("r+b") as file:
        file.seek(1 << 20)
        file.write(b"end")
    subprocess.run([need_program("tar"), "-cSf", "holes.tar", "holes"], cwd=tmp_path, check=True)
    assert contents(tmp_path / "holes.tar") == {"holes": (tmp_path / "holes").read_bytes()}


def test_zip_names_from_macos_and_windows(save):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("caf__/a", b"")
        windows = zipfile.ZipInfo("dir\\b")
        windows.create_system = 0
        archive.writestr(windows, b"")
    content = buffer.getvalue().replace(b"caf__", "café".encode())
    assert list(contents(save("names.zip", content))) == ["café/a", "dir/b"]


def test_a_walk_follows_links_once_and_skips_pipes(save, tmp_path):
    folder = save("data/a/one", b"1").parents[1]
    (folder / "a/loop").symlink_to(folder)
    (folder / "b").symlink_to(save("elsewhere/two", b"2").parent)
    os.mkfifo(folder / "pipe")
    assert contents(folder) == {"a/one": b"1", "b/two": b"2"}
    with pytest.raises(SourceError, match="not a regular file"):
        contents(folder / "pipe")
    (folder / "broken").symlink_to(tmp_path / "gone")
    with pytest.raises(SourceError, match=r"link .*broken: No such file"):
        contents(folder)


def test_the_content_decides_what_a_file_is(save):
    assert contents(save("download", packed("tar.gz", FILES))) == FILES
    plain = gzip.compress(b"not a tar" * 100)
    assert contents(save("labels.gz", plain)) == {"labels.gz": plain}
    with pytest.raises(SourceError, match="7z format"):
        contents(save("data.7z", b"7z\xbc\xaf\x27\x1c\0\4"))


@pytest.mark.parametrize("kind", ["zip", "tar", "folder"])
def test_random_access(kind, save):
    archive = pickle.loads(pickle.dumps(Archive(source_of(kind, FILES, save))))
    assert {name: archive.read(name) for name in reversed(FILES)} == FILES
    save("outside", b"x")
    with pytest.raises(SourceError, match="holds no"):
        archive.read("../outside")
    assert archive.names() == list(FILES)


def test_random_access_is_refused_for_a_compressed_tar(save):
    with pytest.raises(SourceError, match="start to end"):
        Archive(source_of("tar.gz", FILES, save))


def test_rar_names_its_extra(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "libarchive", None)
    with pytest.raises(MissingExtra, match=r"\[rar\]"):
        contents(source_of("rar", FILES, save))
