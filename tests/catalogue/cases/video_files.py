"""Datasets of video files that an index lists."""

import json

from support.catalogue import Case, Label, archive, clip, under, write_archive
from support.environment import PROJECT, shared


def ucf101(partition=1, rar=False, real=False):
    def write(folder):
        makeup = shared("samples/videos/ucf101_clip.avi").read_bytes() if real else clip(0, "avi")
        pushups, hammering = clip(1, "avi"), clip(2, "avi")
        files = {
            "ApplyEyeMakeup/v_ApplyEyeMakeup_g01_c02.avi": makeup,
            "Hammering/v_Hammering_g25_c04.avi": hammering,
            "HandstandPushups/v_HandStandPushups_g08_c01.avi": pushups,
        }
        if rar:
            write_archive(folder / "UCF101.rar", under("UCF-101", files))
        else:
            flat = {
                name.split("/")[1].replace("HandStand", "Handstand"): data for name, data in files.items()
            }
            write_archive(folder / "UCF101_videos.zip", under("UCF101", flat))
        names, lists = list(files), {}
        for number in (1, 2, 3):
            lists[f"testlist0{number}.txt"] = names[number - 1] + "\r\n"
            lines = [f"{name} {index}\r\n" for name, index in zip(names, (1, 35, 37), strict=True)]
            lists[f"trainlist0{number}.txt"] = "".join(lines[: number - 1] + lines[number:])
        write_archive(folder / "UCF101TrainTestSplits-RecognitionTask.zip", under("ucfTrainTestlist", lists))
        rows = [
            {"video": makeup, "label": Label(0, "ApplyEyeMakeup"), "group": 1, "clip": 2},
            {"video": hammering, "label": Label(34, "Hammering"), "group": 25, "clip": 4},
            {"video": pushups, "label": Label(36, "HandstandPushups"), "group": 8, "clip": 1},
        ]
        return {"test": [rows.pop(partition - 1)], "train": rows}

    return write


def hmdb51(partition):
    def write(folder):
        rope, unused, stairs = (clip(seed, "avi") for seed in range(3))
        odd_name = "Rope_#2_(a&b;[c])_climb_f_cm_np1_ba_med_0.avi"
        classes = {"climb": {odd_name: rope, "unused.avi": unused}, "climb_stairs": {"s.avi": stairs}}
        write_archive(
            folder / "hmdb51_org.rar",
            {f"{name}.rar": archive("inner.rar", under(name, files)) for name, files in classes.items()},
        )
        actions = (PROJECT / "recipes/video/hmdb51.txt").read_text().split()
        lists = {f"{action}_test_split{number}.txt": "\n" for action in actions for number in (1, 2, 3)}
        for number, (first, second) in {1: (1, 2), 3: (2, 1)}.items():
            lists[f"climb_test_split{number}.txt"] = f"{odd_name} {first} \nunused.avi 0 \n"
            lists[f"climb_stairs_test_split{number}.txt"] = f"s.avi {second} \n"
        write_archive(folder / "test_train_splits.rar", under("testTrainMulti_7030_splits", lists))
        rows = [
            [{"video": rope, "label": Label(5, "climb"), "filename": odd_name}],
            [{"video": stairs, "label": Label(6, "climb_stairs"), "filename": "s.avi"}],
        ]
        return dict(zip(["train", "test"], rows if partition == 1 else rows[::-1], strict=True))

    return write


def clevrer(folder):
    splits = {}
    for split, first in [("train", 0), ("validation", 10000), ("test", 15000)]:
        group = f"{first:05}-{first + 1000:05}"
        videos, annotations, scenes, splits[split] = {}, {}, [], []
        for scene in (first + 1, first):
            name = f"video_{scene:05}.mp4"
            videos[f"video_{group}/{name}"] = clip(scene)
            questions = [
                {"question": f"What is {scene}?", "question_type": "descriptive", "answer": "cube"},
                {"question": "What next?", "question_type": "predictive", "choices": [{"answer": "wrong"}]},
            ]
            scenes.insert(0, {"scene_index": scene, "video_filename": name, "questions": questions})
            annotation = json.dumps({"scene_index": scene, "collision": [{"object_ids": [0, 1]}]})
            annotations[f"annotation_{group}/annotation_{scene:05}.json"] = annotation
            splits[split].append(
                {
                    "video": videos[f"video_{group}/{name}"],
                    "scene_index": scene,
                    "video_filename": name,
                    "questions": lambda text, asked=questions: json.loads(text) == asked,
                    "annotations": None if split == "test" else annotation,
                }
            )
        write_archive(folder / f"video_{split}.zip", videos)
        (folder / f"{split}.json").write_text(json.dumps(scenes))
        if split != "test":
            write_archive(folder / f"annotation_{split}.zip", dict(sorted(annotations.items())))
    return splits


def kinetics400(form):
    """`form` is "archives" as downloaded, "no-lists" for the same without the URL lists, or "unpacked"."""

    def write(folder):
        fixed, plain, no_row, late = (clip(seed) for seed in range(4))
        broken = "-a_b-cdefgh_000005_000015.mp4"
        parts = {
            "train/part_2.tar.gz": {f"./{broken}": b"no moov atom", "./ABCDEFGHIJK_000120_000130.mp4": plain},
            "train/part_10.tar.gz": {"norownorown_000000_000010.mp4": no_row},
            "val/part_2.tar.gz": {"ABCDEFGHIJK_000001_000011.mp4": late},
            "test/part_2.tar.gz": {"NA__________000000_000010.mp4": plain},
            "replacement/replacement_for_corrupted_k400.tgz": {
                f"replacement_for_corrupted_k400/{broken}": fixed
            },
        }
        for name, files in parts.items():
            (folder / name).parent.mkdir(exist_ok=True)
            if form == "unpacked":
                for clip_name, data in files.items():
                    (folder / name).with_name(clip_name.rpartition("/")[2]).write_bytes(data)
            else:
                # One archive was once served without its compression.
                (folder / name).write_bytes(archive("plain.tar" if "part_10" in name else name, files))
        tables = {
            "train": [
                "abseiling,lostlostlos,1,11",
                "air drumming,ABCDEFGHIJK,120,130",
                "zumba,-a_b-cdefgh,5,15",
            ],
            "val": ["answering questions,ABCDEFGHIJK,1,11"],
            "test": ["abseiling,NA_________,0,10"],
        }
        for split, lines in tables.items():
            header = "label,youtube_id,time_start,time_end,split,is_cc\n"
            (folder / f"{split}.csv").write_text(header + "".join(f"{line},{split},0\n" for line in lines))
            if form == "archives":
                urls = [f"http://127.0.0.1:9/{name}\n" for name in parts if name.startswith(f"{split}/")]
                (folder / f"k400_{split}_path.txt").write_text("".join(urls))

        def row(video, label, youtube_id, start):
            times = {"time_start": start, "time_end": start + 10}
            return {"video": video, "label": label, "youtube_id": youtube_id, **times}

        return {
            "train": [
                row(plain, Label(1, "air drumming"), "ABCDEFGHIJK", 120),
                row(no_row, -1, "norownorown", 0),
                row(fixed, Label(399, "zumba"), "-a_b-cdefgh", 5),
            ],
            "validation": [row(late, Label(2, "answering questions"), "ABCDEFGHIJK", 1)],
            "test": [row(plain, Label(0, "abseiling"), "NA_________", 0)],
        }

    return write


CASES = [
    *(Case("kinetics400", kinetics400(form), note=form) for form in ("archives", "no-lists", "unpacked")),
    Case("ucf101", ucf101()),
    Case("ucf101:split3", ucf101(3, rar=True), note="rar"),
    Case("ucf101:split2", ucf101(2, real=True), note="one-real-clip"),
    Case("hmdb51", hmdb51(1)),
    Case("hmdb51:split3", hmdb51(3)),
    Case("clevrer", clevrer),
]
