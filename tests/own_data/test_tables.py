"""`--read-as table`: CSV, TSV, JSONL and Parquet tables, with and without media."""

import csv
import datetime
import gzip
import io
import json

import numpy as np
import PIL.Image
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sdcore
from support.catalogue import archive, png, under, write_archive
from support.own_data import prepared, rows, write_files
from support.sound import wav

PICTURES = {"images/a.png": png(0), "images/b.png": png(1), "images/c.png": png(2)}
RECORDS = [
    {"path": "images/c.png", "label": "dog", "age": 3},
    {"path": "images/a.png", "label": "cat", "age": 4},
]
TRAIN = "path,label,age\nimages/c.png,dog,3\nimages/a.png,cat,4\n"


def parquet(records):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), out)
    return out.getvalue()


def plane(values, dtype=np.uint8):
    out = io.BytesIO()
    PIL.Image.fromarray(np.asarray(values, dtype)).save(out, "PNG")
    return out.getvalue()


def built(tmp_path, files, **options):
    return prepared(write_files(tmp_path / "data", files), **options)


def told(source, **options):
    events = []
    sdcore.prepare(source, name="data", workers=1, report=events.append, **options)
    return "\n".join(getattr(event, "text", "") for event in events)


def stored(dataset, *columns):
    return rows(dataset.set_decode(False), *columns)


def assert_pets(splits):
    assert list(splits) == ["train"]
    assert splits["train"].column_names == ["image", "label", "file_name", "age"]
    assert splits["train"].features["label"].names == ["cat", "dog"]
    assert stored(splits["train"], "image", "label", "age") == [(png(2), 1, 3), (png(0), 0, 4)]


TABLES = {
    "train.csv": TRAIN,
    "train.tsv": TRAIN.replace(",", "\t"),
    "train.csv.gz": gzip.compress(TRAIN.encode()),
    "train.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "train.parquet": parquet(RECORDS),
    "excel.csv": "\ufeffsep=;\r\n" + TRAIN.replace(",", ";").replace("\n", "\r\n").replace("/", "\\"),
    "wide.csv": TRAIN.replace(",", "\t").encode("utf-16"),
    "titled.csv": "My pets,,\n\n" + TRAIN,
    "names.csv": TRAIN.replace("images/", ""),
    "moved.csv": TRAIN.replace("images/", "/kaggle/input/pets/images/"),
    "metadata.csv": TRAIN,
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_beside_its_pictures(tmp_path, name):
    assert_pets(built(tmp_path, PICTURES | {name: TABLES[name]}))


@pytest.mark.parametrize("prefix", ["images/", "", "{tmp}/data/images/", "../data/images/"])
def test_a_table_given_alone(tmp_path, prefix):
    table = TRAIN.replace("images/", prefix.format(tmp=tmp_path))
    folder = write_files(tmp_path / "data", PICTURES | {"list.csv": table, "other.csv": TRAIN})
    assert_pets(prepared(folder / "list.csv"))
    (folder / "images/c.png").write_bytes(png(5))
    assert stored(prepared(folder / "list.csv")["train"], "image")[0] == (png(5),)


@pytest.mark.parametrize("name", ["data.zip", "data.tar.gz"])
def test_an_archive_gives_rows_in_the_order_of_the_table(tmp_path, name):
    write_archive(tmp_path / name, under("pets", PICTURES | {"train.csv": TRAIN + "images/c.png,cat,5\n"}))
    assert stored(prepared(tmp_path / name)["train"], "image", "file_name") == [
        (png(2), "images/c.png"),
        (png(0), "images/a.png"),
        (png(2), "images/c.png"),
    ]


KAGGLE = {"train/1.png": png(0), "train/2.png": png(1), "test/1.png": png(2)}
KAGGLE_TRAIN = "Id,breed,age\n2,pug,1\n1,collie,2\n"


@pytest.mark.parametrize(
    "others", [{"test.csv": "Id,age\n1,7\n"}, {"sample_submission.csv": "Id,breed\n1,pug\n"}, {}]
)
def test_a_competition_with_ids_that_start_anew_in_each_split(tmp_path, others):
    splits = built(tmp_path, KAGGLE | {"train.csv": KAGGLE_TRAIN} | others, label="Breed")
    assert stored(splits["train"], "image", "label", "id") == [(png(1), 1, 2), (png(0), 0, 1)]
    assert stored(splits["test"], "image", "label", "age") == [
        (png(2), -1, 7 if "test.csv" in others else None)
    ]


def test_a_test_id_never_finds_the_training_picture(tmp_path):
    files = KAGGLE | {"train.csv": KAGGLE_TRAIN, "test.csv": "Id\n1\n2\n"}
    with pytest.raises(sdcore.BadInput, match=r"test\.csv line 3.*'2', which is missing"):
        built(tmp_path, files)


def test_tables_beside_the_archives_of_their_pictures(tmp_path):
    files = {
        "train.zip": archive("train.zip", {"001.png": png(0), "002.png": png(1)}),
        "test.zip": archive("test.zip", {"001.png": png(2)}),
        "train.csv": KAGGLE_TRAIN,
        "test.csv": "Id\n1\n",
    }
    splits = built(tmp_path, files)
    assert stored(splits["train"], "image") + stored(splits["test"], "image") == [
        (png(n),) for n in (1, 0, 2)
    ]


def test_a_column_gives_the_splits(tmp_path):
    table = "image,class,split\na.png,3,Training\nb.png,0,val\nc.png,,holdout\n"
    splits = built(tmp_path, PICTURES | {"all.csv": table})
    assert {name: rows(split, "label") for name, split in splits.items()} == {
        "train": [(3,)],
        "validation": [(0,)],
        "holdout": [(-1,)],
    }


@pytest.mark.parametrize(
    ("cells", "labels", "names"),
    [
        (["2", "NA", "0.0"], [2, -1, 0], ["0", "1", "2"]),
        (["None", "mild", ""], [0, 1, -1], ["None", "mild"]),
        (["TRUE", "false", "true"], [1, 0, 1], ["False", "True"]),
        (["-1", "1", "-1"], [-1, 1, -1], None),
        (["0.5", "2", "3"], [0.5, 2.0, 3.0], None),
        (["1999", "2024", "2001"], [1999, 2024, 2001], None),
    ],
)
def test_a_label_keeps_its_meaning(tmp_path, cells, labels, names):
    table = "file,label\n" + "".join(f"{name},{cell}\n" for name, cell in zip("abc", cells, strict=True))
    dataset = built(tmp_path, PICTURES | {"train.csv": table})["train"]
    assert (list(dataset["label"]), getattr(dataset.features["label"], "names", None)) == (labels, names)


def test_masks_depth_arrays_and_sound_in_further_columns(tmp_path):
    ids, depth, vector = [[0, 3], [7, 1]], [[1234, 0], [9, 65535]], io.BytesIO()
    np.save(vector, np.float32([1.5, 2]))
    files = {
        "images/1.png": plane([[9, 9], [9, 9]]),
        "masks/1.png": plane(ids),
        "depth/1.png": plane(depth, np.uint16),
        "1.npy": vector.getvalue(),
        "1.wav": wav(1),
        "train.csv": "mask_path,image_path,depth,vector,sound\n1.png,1.png,1.png,1.npy,1.wav\n",
        "test.csv": "image_path,sound\n1.png,1.wav\n",
    }
    splits = built(tmp_path, files)
    row = splits["train"].with_format("numpy")[0]
    assert [row[name].tolist() for name in ("mask", "depth", "vector")] == [ids, depth, [1.5, 2]]
    assert row["image"].tolist() == [[[9] * 3] * 2] * 2 and len(row["sound"]) > 0
    assert rows(splits["test"], "mask", "depth", "vector") == [(None, None, None)]


def test_bad_rows_fail_by_line_or_are_recorded(tmp_path):
    (tmp_path / "outside.png").write_bytes(png(3))
    table = "path,label\nimages/a.png,1\ngone.png,1\n,1\n../outside.png,0\nimages/b.png,x\nimages/c.png,0\n"
    files = PICTURES | {"train.csv": table, "images/c.png": b"cut"}
    with pytest.raises(sdcore.BadInput, match=r"train\.csv line 3.*'gone.png', which is missing"):
        built(tmp_path, files)
    assert rows(built(tmp_path, files, on_error="skip")["train"], "file_name") == [("images/a.png",)]
    (cache,) = sdcore.inspect("data").caches
    assert all(f"train.csv line {line}" in repr(cache) for line in range(3, 8))


@pytest.mark.parametrize(("there", "gone"), [("images", "masks"), ("masks", "images")])
def test_a_whole_folder_that_is_missing_is_a_fault(tmp_path, there, gone):
    files = {f"{there}/a.png": png(0, "L"), "train.csv": "image,mask\nimages/a.png,masks/a.png\n"}
    with pytest.raises(sdcore.BadInput, match=f"line 2.*'{gone}/a.png', which is missing"):
        built(tmp_path, files)


def test_the_folder_of_the_pictures_is_no_class(tmp_path):
    files = PICTURES | {"masks/a.png": png(0, "L"), "train.csv": "id\na\n"}
    assert built(tmp_path, files, read_as="table")["train"].column_names == ["image", "file_name", "id"]


def test_the_report_says_what_was_decided_and_left_out(tmp_path):
    report = told(write_files(tmp_path / "data", PICTURES | {"train.csv": TRAIN, "breeds.csv": "a,b\nx,y\n"}))
    assert "2 classes from the column label: cat, dog" in report
    assert "left out media that no row names: 1, such as images/b.png" in report
    assert "these tables are not read: breeds.csv" in report


def test_classes_that_look_like_slips_get_a_warning(tmp_path):
    table = "path,label\na.png,Cat\nb.png,cat.\nc.png,NA\n"
    report = told(write_files(tmp_path / "data", PICTURES | {"train.csv": table}))
    assert "nearly alike: Cat and cat." in report and "taken for a class: NA" in report


def test_an_edited_cell_rebuilds_the_cache(tmp_path):
    built(tmp_path, PICTURES | {"train.csv": TRAIN})
    assert list(built(tmp_path, {"train.csv": TRAIN.replace("3", "8")})["train"]["age"]) == [8, 4]


def test_class_folders_stay_so_beside_a_table_of_a_few_of_their_files(tmp_path):
    files = {f"{kind}/{n}.png": png(n) for kind in ("cat", "dog") for n in range(2)}
    dataset = built(tmp_path, files | {"errors.csv": "path,loss\ncat/1.png,0.5\n"})["train"]
    assert list(dataset["label"]) == [0, 0, 1, 1]


REFUSED = {
    "no link": ({"train.csv": "key,label\na,1\n"}, {}, "no column of train.csv", "--media one of key, label"),
    "no such column": ({"train.csv": TRAIN}, {"label": "kind"}, "no column 'kind'", "label, age"),
    "two ids": ({"train.csv": "left_id,right_id\na,b\nb,c\n"}, {}, "left_id, right_id", "--media"),
    "two tables": ({"train.csv": TRAIN, "train_sizes.csv": "path,size\na.png,1\n"}, {}, "different", "path"),
    "one file twice": ({"train1.csv": TRAIN, "train2.csv": TRAIN}, {}, "both name", "path"),
    "all and some": ({"labels.csv": TRAIN, "test.csv": "path\na.png\n"}, {}, "both name", "not joined"),
    "no header": ({"labels.csv": "IMG_1,cat\nb,dog\n", "IMG_1.png": png(4)}, {}, "with a row", "headings"),
    "corner or centre": ({"train.csv": "path,x,y,w,h\na.png,1,1,2,2\n"}, {}, "may be a box", "--boxes none"),
    "masks": ({"train.csv": TRAIN, "masks/a.png": png(0, "L")}, {}, "or as masks", "--read-as table"),
    "latin-1": ({"labels.csv": TRAIN.replace("cat", "é").encode("latin-1")}, {}, "not UTF-8", "UTF-8"),
    "open quote": ({"train.csv": 'path,x\na.png,"big\nb.png,small"\n'}, {}, "line 2 opens a quote", "close"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_in_doubt_is_refused(tmp_path, case):
    files, options, cause, hint = REFUSED[case]
    with pytest.raises(sdcore.SdError, match=cause) as error:
        built(tmp_path, PICTURES | files, **options)
    assert hint in error.value.hint


def test_media_names_a_column_that_was_not_found(tmp_path):
    dataset = built(tmp_path, PICTURES | {"train.csv": "key,label\nb,1\n"}, media="key")["train"]
    assert stored(dataset, "image", "key") == [(png(1), "b")]


def test_tables_without_media(tmp_path):
    records = [{"text": "good", "label": "pos", "day": datetime.date(2024, 1, 2), "v": [0.5], "raw": b"\xff"}]
    files = {"train.parquet": parquet(records), "dev.csv": "text,label\nbad,neg\n"}
    splits = built(tmp_path, files | {"sample_submission.csv": "id,label\n1,x\n"})
    assert {name: rows(split, *records[0]) for name, split in splits.items()} == {
        "train": [("good", 1, "2024-01-02", [0.5], b"\xff")],
        "validation": [("bad", 0, None, [], None)],
    }


TEXTS = ['"It began', "plain", 'and it ended"', '"Yes"', 'a "b" c']


@pytest.mark.parametrize("name", ["metadata.tsv", "train.tsv"])
@pytest.mark.parametrize("texts", [TEXTS[:3], TEXTS[1:4], TEXTS[::2]])
def test_a_tsv_keeps_its_quotation_marks(tmp_path, name, texts):
    lines = [
        f"{file}\t{text}\n" for file, text in zip(["file_name", *PICTURES], ["text", *texts], strict=True)
    ]
    assert list(built(tmp_path, PICTURES | {name: "".join(lines)})["train"]["text"]) == texts


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_tsv_that_a_program_quoted_is_unquoted(tmp_path, quoting):
    texts, out = [*TEXTS, "two\nlines", "a\ttab"], io.StringIO()
    csv.writer(out, delimiter="\t", quoting=quoting).writerows([("n", "text"), *enumerate(texts)])
    assert list(built(tmp_path, {"train.tsv": out.getvalue()})["train"]["text"]) == texts


def test_metadata_beside_an_archive_finds_its_files(tmp_path):
    files = {"images.zip": archive("images.zip", {"a.png": png(0), "b.png": png(1)})}
    dataset = built(tmp_path, files | {"metadata.csv": "file_name,x\nb.png,2\nimages/a.png,1\n"})["train"]
    assert stored(dataset, "image", "x") == [(png(0), 1), (png(1), 2)]


def with_objects(*cells):
    lines = [json.dumps({"file_name": f"{n}.png", "objects": cell}) for n, cell in enumerate(cells)]
    pictures = {f"{n}.png": plane(np.zeros((40, 60))) for n in range(len(cells))}
    return under("train", pictures | {"metadata.jsonl": "\n".join(lines)})


OBJECTS = {"bbox": [[30, 10, 20, 5.5], [1, 2, 3, 4]], "categories": [2, 0], "area": [110.0, 12.0]}


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        (OBJECTS, {}),
        ([dict(zip(OBJECTS, each, strict=True)) for each in zip(*OBJECTS.values(), strict=True)], {}),
        (OBJECTS | {"bbox": [[30, 10, 50, 15.5], [1, 2, 4, 6]]}, {"boxes": "xyxy"}),
        (OBJECTS | {"bbox": [[40, 12.75, 20, 5.5], [2.5, 4, 3, 4]]}, {"boxes": "cxcywh"}),
    ],
)
def test_objects_in_metadata(tmp_path, cell, options):
    first, empty = built(tmp_path, with_objects(cell, {"bbox": [], "categories": []}), **options)["train"]
    assert {key: values.tolist() for key, values in first["objects"].items()} == {
        "boxes": [[30, 10, 50, 15.5], [1, 2, 4, 6]],
        "labels": [2, 0],
        "area": [110, 12],
    }
    assert empty["objects"]["boxes"].shape == (0, 4)


@pytest.mark.parametrize("box", [[1, 2, float("nan"), 4], [1, 2, 3], [100, 2, 3, 4], [9, 9, -3, 4]])
def test_a_bad_box_fails_by_its_line(tmp_path, box):
    files = with_objects(OBJECTS, {"bbox": [box], "categories": [0], "area": [1.0]})
    with pytest.raises(sdcore.BadInput, match=r"train/metadata\.jsonl line 2"):
        built(tmp_path, files)
    assert len(built(tmp_path, files, on_error="skip")["train"]) == 1


def test_boxes_that_look_like_corners_need_the_flag(tmp_path):
    with pytest.raises(sdcore.SourceError, match="may be corners") as error:
        built(tmp_path, with_objects({"bbox": [[20, 10, 30, 25]] * 20, "categories": [0] * 20}))
    assert "--boxes" in error.value.hint


WIDE = {f"{name}.png": plane(np.zeros((40, 60))) for name in "abc"}
BOX_ROWS = {
    "xmin,ymin,xmax,ymax": ("30,10,50,15.5", "1,2,4,6", ",,,"),
    "x_center,y_center,bbox_w,bbox_h": ("40,12.75,20,5.5", "2.5,4,3,4", ",,,"),
    "bbox": ('"[30, 10, 20, 5.5]"', '"[1, 2, 3, 4]"', "[]"),
}


@pytest.mark.parametrize(
    ("name", "headings"), list(zip(["metadata.csv", "a.csv", "b.csv"], BOX_ROWS, strict=True))
)
def test_a_row_for_each_box_gives_a_row_for_each_picture(tmp_path, name, headings):
    first, second, none = BOX_ROWS[headings]
    table = (
        f"filename,width,height,class,{headings},rater\na.png,60,40,dog,{first},Al\n"
        f"b.png,60,40,nothing,{none},Al\nc.png,60,40,cat,{second},Al\na.png,60,40,cat,{second},Bo\n"
    )
    dataset = built(tmp_path, WIDE | {name: table})["train"]
    assert dataset.column_names == ["image", "objects", "file_name", "width", "height"]
    assert list(dataset.features["objects"].names) == ["cat", "dog"]
    assert [len(row["objects"]["boxes"]) for row in dataset] == [2, 0, 1]
    assert {
        key: list(map(np.ndarray.tolist, map(np.asarray, v))) for key, v in dataset[0]["objects"].items()
    } == {
        "boxes": [[30, 10, 50, 15.5], [1, 2, 4, 6]],
        "labels": [1, 0],
        "rater": ["Al", "Bo"],
    }


def test_a_bad_row_of_a_box_costs_its_picture_and_is_named(tmp_path):
    lines = ["a.png,60,40,1,2,3,4", "b.png,600,400,1,2,3,4", "c.png,60,40,1,2,3,4", "a.png,60,40,1,nan,3,4"]
    files = WIDE | {"train.csv": "\n".join(["path,width,height,x1,y1,x2,y2", *lines])}
    with pytest.raises(sdcore.BadInput, match=r"train\.csv line 5.*nan"):
        built(tmp_path, files)
    assert rows(built(tmp_path, files, on_error="skip")["train"], "file_name") == [("c.png",)]
    assert list(built(tmp_path, files, boxes="none")["train"]["x1"]) == [1] * 4


def boxes_of(row):
    return {key: list(map(np.ndarray.tolist, map(np.asarray, v))) for key, v in row["objects"].items()}


LISTS = [
    {"image": "a.png", "boxes": [[30, 10, 50, 15], [1, 2, 4, 6]], "labels": ["dog", "cat"], "score": [2, 3]},
    {"image": "b.png", "boxes": [], "labels": [], "score": []},
    {"image": "c.png", "boxes": [[1, 2, 4, 6]], "labels": ["cat"], "score": [1]},
]
LIST_TABLES = {
    "a.jsonl": "\n".join(map(json.dumps, LISTS)),
    "a.csv": "\n".join([",".join(LISTS[0]), *(",".join(f'"{c}"' for c in row.values()) for row in LISTS)]),
}


@pytest.mark.parametrize("name", LIST_TABLES)
def test_columns_of_lists_are_objects_that_follow_a_flip(tmp_path, name):
    dataset = built(tmp_path, WIDE | {name: LIST_TABLES[name]})["train"]
    assert dataset.column_names == ["image", "objects", "file_name"] and not boxes_of(dataset[1])["boxes"]
    flipped = dataset.with_pipeline([{"type": "RandomHorizontalFlip", "p": 1}])[0]
    assert boxes_of(flipped) == {
        "boxes": [[10, 10, 30, 15], [56, 2, 59, 6]],
        "labels": [1, 0],
        "score": [2, 3],
    }


def test_boxes_without_a_header_need_the_flag(tmp_path):
    files = WIDE | {"a.csv": "a.png,30,10,50,15,dog\na.png,1,2,4,6,cat\nb.png,,,,,\nc.png,1,2,4,6,cat\n"}
    with pytest.raises(sdcore.SourceError, match="may be a box"):
        built(tmp_path, files)
    first = built(tmp_path, files, boxes="xyxy")["train"][0]
    assert boxes_of(first) == {"boxes": [[30, 10, 50, 15], [1, 2, 4, 6]], "labels": [1, 0]}


def test_boxes_without_classes_or_known_headings_are_told(tmp_path):
    lines = "\na.png,RBC,1,2,4,6\na.png,WBC,1,2,4,7\n"
    source = write_files(tmp_path / "data", WIDE | {"a.csv": "path,cell,Roi.X1,Roi.Y1,Roi.X2,Roi.Y2" + lines})
    said = told(source)
    assert "objects also holds cell" in said and "no classes; name a column of them with --label" in said
    assert boxes_of(sdcore.load("data", split="train")[0])["boxes"] == [[1, 2, 4, 6], [1, 2, 4, 7]]
    write_files(source, {"a.csv": "path,cell,a,b,c,d" + lines})
    with pytest.raises(sdcore.UsageError, match="no columns that are known to hold boxes"):
        prepared(source, boxes="xyxy")


@pytest.mark.parametrize(
    ("heading", "cells", "sizes"),
    [
        ("is_training_img", "1 1 0", {"train": 2, "test": 1}),
        ("is_test", "True False False", {"train": 2, "test": 1}),
        ("mode", "train val val", {"train": 1, "validation": 2}),
        ("vehicle", "train train train", {"train": 3}),
        ("key", "train_1 train_2 test_1", {"train": 3}),
    ],
)
def test_other_columns_of_splits(tmp_path, heading, cells, sizes):
    table = "\n".join([f"path,{heading}", *map(",".join, zip(PICTURES, cells.split(), strict=True))])
    plan = sdcore.prepare(write_files(tmp_path / "data", PICTURES | {"all.csv": table}), dry_run=True)
    assert {each.split: each.num_rows for each in plan.splits} == sizes


def test_text_lists_are_tables_when_asked(tmp_path):
    files = PICTURES | {"train.txt": "images/c.png 1\nimages/a.png 0\n", "val.txt": "images/b.png 1\n"}
    with pytest.raises(sdcore.SourceError, match="pass --read-as table"):
        built(tmp_path, files)
    splits = built(tmp_path, files, read_as="table", label="column_2")
    assert stored(splits["train"], "image", "label") == [(png(2), 1), (png(0), 0)]
    assert stored(splits["validation"], "image", "label") == [(png(1), 1)]


def test_quotes_between_bars_stay_text(tmp_path):
    table = 'image| comment\na.png| "Two" men , here\nb.png| "Stop"\n'
    dataset = built(tmp_path, PICTURES | {"results.csv": table})["train"]
    assert dataset["comment"] == ['"Two" men , here', '"Stop"']


def test_folders_that_only_spread_the_files_are_no_classes(tmp_path):
    files = {"0a/0a17ff.png": png(0), "3f/3f0c21.png": png(1), "train.csv": "id,age\n0a17ff,1\n3f0c21,2\n"}
    assert built(tmp_path, files)["train"].column_names == ["image", "file_name", "id", "age"]


def test_a_table_never_stands_for_the_arrays_beside_it(tmp_path):
    np.save(write_files(tmp_path / "data", {"labels.csv": "label\na\nb\n"}) / "X.npy", np.ones((2, 3)))
    with pytest.raises(sdcore.SourceError, match=r"no column of labels\.csv names X\.npy"):
        prepared(tmp_path / "data")


def test_an_image_folder_reads_as_in_datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    lines = [
        {"input_file_name": f"{n}.png", "edited_file_name": f"to/{n}.png", "text": f"t{n}"} for n in (1, 0)
    ]
    files = {"0.png": png(0), "1.png": png(1), "to/0.png": png(2), "to/1.png": png(3)}
    lines = [line | {"objects": {"bbox": [[0.0, 0.0, 1.0, 1.5]], "categories": [2]}} for line in lines]
    files["metadata.jsonl"] = "\n".join(map(json.dumps, lines))
    ours = built(tmp_path, under("train", files) | under("test", files))
    theirs = datasets.load_dataset("imagefolder", data_dir=tmp_path / "data", cache_dir=tmp_path / "hf")
    assert set(ours) == set(theirs) == {"train", "test"}
    for own, other in zip(ours["test"], theirs["test"], strict=True):
        assert own.keys() == {*other, "file_name"}
        objects = other.pop("objects")
        assert own["objects"]["boxes"].tolist() == objects["bbox"]
        assert own["objects"]["labels"].tolist() == objects["categories"]
        for name in other:
            np.testing.assert_array_equal(own[name], other[name])
