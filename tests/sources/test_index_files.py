import pytest

from sdcore.errors import SourceError
from sdcore.sources.formats.index_files import index_file, index_files
from support.catalogue import write_archive


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "index.txt").write_bytes(content)
        return index_file(tmp_path / "index.txt", "published-name.txt")

    return save


@pytest.mark.parametrize(
    "content",
    [
        b"007 F/A-18 C 1\n008 b 2",
        b"\xef\xbb\xbf007 F/A-18 C 1 \r\n\r\n 008\tb  2\r\n",
        b"007 F/A-18 C 1\r008 b 2\r",
    ],
)
def test_rows_survive_being_saved_again(saved, content):
    assert list(saved(content).rows(str, str, int, spaces_in=1)) == [["007", "F/A-18 C", 1], ["008", "b", 2]]


@pytest.mark.parametrize(
    "content", [b'id,name\n1,"a,b"\n', b'\xef\xbb\xbf\r\n"Name", ID ,\r\n,,\r\n"a,b",1,\r\n']
)
def test_records_are_found_by_their_headers(saved, content):
    assert list(saved(content).records(id=int, name=str)) == [[1, "a,b"]]


@pytest.mark.parametrize(
    ("content", "read", "message"),
    [
        (b"a 1\n\nb\n", lambda index: list(index.rows(str, int)), "line 3: 1 fields where 2 belong"),
        (b"a 1\nb x\n", lambda index: list(index.rows(str, int)), "line 2: 'x' is not"),
        (b"a 1\n", lambda index: index.keyed(str, int)["b"], "no line for b"),
        (b"a 1\na 2\n", lambda index: index.keyed(str, int), "different lines for a"),
        (b"id;name\n1;a\n", lambda index: list(index.records(id=int)), "no comma-separated column id"),
        (b"id,name\n1\n", lambda index: list(index.records(id=int)), "line 2: 1 fields"),
        (b"id,name\n1,a,b\n", lambda index: list(index.records(id=int)), "line 2: 3 fields"),
        (b"[\n<html>", lambda index: index.json(), "line 2: not JSON"),
    ],
)
def test_a_fault_is_named_with_its_file(saved, content, read, message):
    with pytest.raises(SourceError, match=rf"index\.txt.*{message}"):
        read(saved(content))


def test_index_files_match_whole_names_and_name_the_absent_one(tmp_path):
    path = tmp_path / "data.tgz"
    write_archive(path, {"d/my_train.txt": "wrong", "d/test.txt": "b", "d/train.txt": "a"})
    assert [index.text for index in index_files(path, "train.txt", "test.txt")] == ["a", "b"]
    with pytest.raises(SourceError, match=r"holds no val\.txt"):
        index_files(path, "train.txt", "val.txt")
