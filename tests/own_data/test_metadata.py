"""metadata.csv and metadata.jsonl, as people save them."""

import json

import pytest

import sdcore
from support.catalogue import png, under, write_archive
from support.own_data import prepared, rows, write_files

PICTURES = {"cat/é 1.png": png(0), "dog/2.png": png(1)}
CLEAN = "file_name,id,age,weight,tame,note\ncat/é 1.png,007,3,4.5,true,soft\ndog/2.png,12,10,20,false,\n"
COLUMNS = ("id", "age", "weight", "tame", "note")
EXPECTED = [("007", 3, 4.5, True, "soft"), ("12", 10, 20.0, False, "")]
HEADER, _, BODY = CLEAN.partition("\n")

SPELLINGS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "header case": f"{HEADER.title()}\n{BODY}",
    "header words": CLEAN.replace("file_name", " File Name "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,\n"),
    "title": "sep=,\nMy pets,,,\n" + CLEAN,
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",", ", "),
    "dot slash": CLEAN.replace("cat/", "./cat/").replace("dog/", "cat/../dog//"),
    "backslashes": CLEAN.replace("cat/", ".\\cat\\").replace("dog/", "dog\\"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "excel booleans": CLEAN.replace("true", "TRUE").replace("false", "FALSE"),
    "joined twice": CLEAN * 2,
}


def with_table(tmp_path, text, name="metadata.csv", **options):
    return prepared(write_files(tmp_path / "data", PICTURES | {name: text}), **options)["train"]


def assert_typed(dataset):
    assert dataset.column_names == ["image", "label", "file_name", *COLUMNS]
    # 20 == 20.0 and 1 == True, but their spellings differ.
    assert repr(rows(dataset, *COLUMNS)) == repr(EXPECTED)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_gives_the_clean_result_however_it_was_saved(tmp_path, spelling):
    assert_typed(with_table(tmp_path, SPELLINGS[spelling]))


def test_json_lines_give_the_same_result(tmp_path):
    lines = [
        json.dumps({"File_Name": name.replace("/", "\\"), **dict(zip(COLUMNS, row, strict=True))})
        for name, row in zip(PICTURES, EXPECTED, strict=True)
    ]
    assert_typed(with_table(tmp_path, "\ufeff" + "\r\n\r\n".join(reversed(lines)), "Metadata.JSONL"))


def test_a_table_inside_an_archive_is_read(tmp_path):
    write_archive(tmp_path / "data.tar.gz", under("pets", PICTURES | {"metadata.csv": CLEAN}))
    assert_typed(prepared(tmp_path / "data.tar.gz")["train"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", ""], [1, None]),
        (["NA", "2.5"], [None, 2.5]),
        (["NA", "FR"], ["NA", "FR"]),
        (["1e-05", "3"], [1e-05, 3.0]),
        (["12e4", "31"], ["12e4", "31"]),
        (["+4930123", "1"], ["+4930123", "1"]),
        (["1_000", "٣"], ["1_000", "٣"]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["9007199254740993", "0.5"], ["9007199254740993", "0.5"]),
        (["1" * 25, "1"], ["1" * 25, "1"]),
        (["01/02/2024", "2024-01-02"], ["01/02/2024", "2024-01-02"]),
        (['"a, ""b""\nc"', '"1,5"'], ['a, "b"\nc', "1,5"]),
    ],
)
def test_a_column_gets_a_type_that_loses_nothing(tmp_path, cells, expected):
    table = "file_name,x\n" + "".join(f"{name},{cell}\n" for name, cell in zip(PICTURES, cells, strict=True))
    assert repr([row["x"] for row in with_table(tmp_path, table)]) == repr(expected)


def test_json_lists_objects_and_gaps(tmp_path):
    first = {"boxes": [[1, 2.5]], "tags": [], "extra": {"k": 1}, "mixed": 1, "id": "7", "only": 4}
    second = {"boxes": [], "tags": ["a"], "extra": None, "mixed": "x", "id": "8"}
    lines = [json.dumps({"file_name": n, **row}) for n, row in zip(PICTURES, (first, second), strict=True)]
    assert rows(with_table(tmp_path, "\n".join(lines), "metadata.jsonl"), *first) == [
        ([[1.0, 2.5]], [], '{"k": 1}', "1", "7", 4),
        ([], ["a"], None, "x", "8", None),
    ]


def test_tables_of_several_splits_share_their_columns(tmp_path):
    files = {"train/1.png": png(0), "train/2.png": png(1), "test/1.png": png(2)}
    files["train/metadata.csv"] = f"file_name,label,size.cm\n{tmp_path}/data/train/1.png,cat,1\n"
    files["test/metadata.jsonl"] = '{"file_name": "1.png", "size.cm": 2.5}'
    splits = prepared(write_files(tmp_path / "data", files))
    assert rows(splits["train"], "label", "size_cm") == [("cat", 1.0), (None, None)]
    assert rows(splits["test"], "label", "size_cm") == [(None, 2.5)]
    assert next(iter(splits["train"].batches(2)))["size_cm"] == [1.0, None]


def test_a_column_whose_name_is_taken_is_kept_under_another(sd, tmp_path):
    table = "file_name,label,image,age\ncat/é 1.png,a,b,3\ndog/2.png,c,d,old\n"
    done = sd("prepare", write_files(tmp_path / "data", PICTURES | {"metadata.csv": table}))
    assert "is called metadata_label" in done.stderr
    assert "age (text, because of 'old' at metadata.csv line 3)" in done.stderr
    dataset = sdcore.load("data", split="train")
    assert rows(dataset, "label", "metadata_label", "metadata_image") == [(0, "a", "b"), (1, "c", "d")]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("dog/3.png", "missing"),
        ("../outside.png", "outside the source"),
        ("{tmp}/outside.png", "outside the source"),
        ("C:\\pets\\dog\\2.png", "outside the source"),
        ("", "names no file"),
    ],
)
def test_a_row_without_its_file_is_reported_with_its_line(tmp_path, path, cause):
    (tmp_path / "outside.png").write_bytes(png(3))
    table = f'file_name,note\ndog/2.png,"two\nlines"\n\n{path.format(tmp=tmp_path)},x\n'
    with pytest.raises(sdcore.BadInput, match=cause) as error:
        with_table(tmp_path, table)
    assert "metadata.csv line 5" in str(error.value)
    assert rows(with_table(tmp_path, table, on_error="skip"), "note") == [(None,), ("two\nlines",)]


UNUSABLE = {
    "no file_name": ("csv", "path,age\ndog/2.png,1\n", "no file_name column; it starts with 'path,age'"),
    "empty": ("csv", "", "it is empty"),
    "latin-1": ("csv", CLEAN.encode("latin-1"), "not UTF-8"),
    "utf-16 without its mark": ("csv", CLEAN.encode("utf-16-le"), "not UTF-8"),
    "extra cell": ("csv", "file_name,note\ndog/2.png,big, brown\n", "line 2 has 3 cells"),
    "open quote": ("csv", 'file_name,note\ndog/2.png,"big\ncat/é 1.png,x\n', "line 2 does not parse"),
    "same heading": ("csv", "file_name,Age,age\n", "two columns called 'age'"),
    "two rows": ("csv", "file_name,x\ndog/2.png,1\n./dog/2.png,2\n", "line 2 and metadata.csv line 3"),
    "thousands": ("csv", "file_name;x\ndog/2.png;1,234\n", "line 2: '1,234' in the column 'x' may be"),
    "points among commas": ("csv", "file_name;x;y\ndog/2.png;1,5;1.200\n", "'1.200' in the column 'y'"),
    "empty json": ("jsonl", "\n", "is empty"),
    "long line": ("csv", "file_name,x\ndog/2.png," + "x" * 16_000_001, "line 2 is over the limit"),
    "cut json": ("jsonl", '{"file_name": "dog/2.png"}\n{"file_na', "line 2 is not a usable JSON object"),
    "json array": ("jsonl", '[{"file_name": "dog/2.png"}]', "line 1 .* holds a list"),
    "deep json": ("jsonl", "[" * 100_000, "nested too deeply"),
    "unnamed json": ("jsonl", '{"path": "dog/2.png"}', "line 1 has no file_name"),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_table_is_refused_with_the_cause(tmp_path, case):
    suffix, content, cause = UNUSABLE[case]
    with pytest.raises(sdcore.SourceError, match=cause) as error:
        with_table(tmp_path, content, f"metadata.{suffix}")
    assert error.value.hint
