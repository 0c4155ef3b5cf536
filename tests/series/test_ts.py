"""The reader of time series as text."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from sdcore.errors import BadInput, SourceError
from sdcore.sources.formats import ts
from support.environment import shared

CLEAN = "# note\n@problemName P\n@dimensions 2\n@classLabel true b a\n@data\n1,2.5:3,?:a\n-4e1:5:b\n"


def parse(folder, content, suffix=".ts"):
    path = folder / f"P_TRAIN{suffix}"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    file = ts.find_ts(path, "P_TRAIN")
    return file.features(), dict(file.examples())


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n").replace(",", ", ").replace(":", " : "),
        CLEAN.replace("@classLabel true", "@CLASSLABEL\tTrue").replace("@data", "@DATA"),
        CLEAN.replace("?", "NaN").rstrip(),
        CLEAN.replace("note", "Grüße").encode("cp1252"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, content):
    features, cases = parse(tmp_path, content)
    first, second = cases.values()
    assert features["label"].names == ["b", "a"]
    np.testing.assert_array_equal(first["series"], [[1, 2.5], [3, np.nan]])
    assert (first["label"], second["label"], second["series"].tolist()) == ("a", "b", [[-40], [5]])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,x:3,4:a", "'x' is not a number"),
        ("1,:3,4:a", "'' is not a number"),
        ("1,2:3,4:c", "label 'c'"),
        ("1,2:3,4", "label '3,4'"),
        ("1,2", "colon and a label"),
        ("1,2:a", "1 channels where 2"),
        ("1,2:3:a", "differ in length"),
        ("1,2::a", "no values"),
        ("1:3:a", "1 time steps where 2"),
    ],
)
def test_a_bad_case_is_named_by_its_line_and_the_rest_is_read(tmp_path, line, message):
    text = f"@equalLength true\n@classLabel true a\n@data\n1,2:3,4:a\n\n{line}\n5,6:7,8:a"
    _, cases = parse(tmp_path, text)
    bad = cases.pop("P_TRAIN.ts, line 6")
    assert isinstance(bad, BadInput)
    assert message in bad.message
    assert [case["series"][0, 0] for case in cases.values()] == [1, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "before its @data"),
        ("@classLabel true a\n@data\n", "no cases"),
        ("@problemName P\n1,2:a\n", "line 2: expected a header tag"),
        ("@dimensions two\n@data", "line 1: @dimensions must be"),
        ("\n@classLabel a b\n@data", "line 2: @classLabel must be"),
        ("@classLabel true a a\n@data", "each of them once"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("true b", "true é").encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_header_names_its_fault(tmp_path, content, message):
    with pytest.raises(SourceError, match=message):
        parse(tmp_path, content)


def test_a_line_past_the_limit_is_refused(tmp_path):
    with pytest.raises(SourceError, match="line 2: a line may have"):
        parse(tmp_path, "@data\n" + "1" * (ts.MAX_LINE_LENGTH + 1))


def test_a_tsv_file_from_a_spreadsheet(tmp_path):
    features, cases = parse(tmp_path, '"10"\t"1.5"\t"2"\n2.0\t3\t4\n2\t1,5\n', ".tsv")
    quoted, plain, decimal_comma = cases.values()
    assert features["label"].names == ["2", "10"]
    assert (quoted["series"].tolist(), quoted["label"], plain["label"]) == ([[1.5, 2]], "10", "2")
    assert "write decimals with a point" in decimal_comma.message


def test_regression_targets_and_times_with_colons(tmp_path):
    text = "@timeStamps true\n@targetLabel true\n@data\n(10:00,1),(10:05,?):(10:00,3),(10:06,4):0.5"
    features, cases = parse(tmp_path, text)
    (case,) = cases.values()
    np.testing.assert_array_equal(case["series"], [[1, np.nan], [3, 4]])
    assert (case["label"], case["timestamps"]) == (0.5, [["10:00", "10:05"], ["10:00", "10:06"]])
    assert list(features) == ["series", "label", "timestamps"]


@pytest.mark.parametrize(
    "name",
    [
        "ucr/GunPoint/GunPoint_TRAIN.arff",
        "ucr/GunPoint/GunPoint_TRAIN.tsv",
        "ucr/ItalyPowerDemand/ItalyPowerDemand_TRAIN.arff",
        "uea/BasicMotions/BasicMotions_TEST.arff",
    ],
)
def test_the_other_forms_of_a_real_problem_give_the_same_cases(name):
    path = shared(f"samples/{name}")
    other, plain = ts.find_ts(path, path.stem), ts.find_ts(path.parent, path.stem)
    assert (plain.member.suffix, other.features()) == (".ts", plain.features())
    for (_, got), (_, expected) in zip(other.examples(), plain.examples(), strict=True):
        assert got["label"] == expected["label"]
        np.testing.assert_array_equal(got["series"], expected["series"])


HEADERS = [
    *(f"@{tag} {n}" for tag in ("dimensions", "seriesLength") for n in (0, 2, -1, 10**12, "9" * 5000)),
    *(f"@{tag} true" for tag in ("timeStamps", "equalLength", "univariate", "targetLabel", "classLabel")),
    "@classLabel true 1 a",
    "@attribute x relational",
    "@attribute y {1,a}",
    "@attribute z numeric",
    "@end x",
]
PIECES = [
    *"1a,:?()'\t\n\r\0 #@\x85",
    "1,2",
    ":1\n",
    "(1,2)",
    "1e999",
    "\\n",
    "(" * 3000,
    " " * 3000,
    ":" * 3000,
]


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.sampled_from(HEADERS), max_size=4),
    st.lists(st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=3), max_size=20),
    st.sampled_from([".ts", ".arff", ".tsv"]),
)
def test_any_text_gives_cases_or_a_clear_error_in_little_memory(tmp_path_factory, header, body, suffix):
    content = ("" if suffix == ".tsv" else "\n".join([*header, "@data\n"])).encode() + b"".join(body)
    tracemalloc.start()
    try:
        features, cases = parse(tmp_path_factory.getbasetemp(), content, suffix)
        for case in cases.values():
            assert isinstance(case, BadInput) or (case.keys() == features.keys() and case["series"].size)
    except SourceError as error:
        assert "P_TRAIN" in error.message
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 20 << 20
