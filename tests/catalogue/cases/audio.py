"""Datasets of audio files."""

import json
import shutil
from functools import partial

import numpy as np

from support.catalogue import Case, Label, Rows, write_archive
from support.environment import shared
from support.sound import heard, heard_in, m4a, samples, wav


def table(*rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def copy_sample(name, folder):
    source = shared(f"samples/{name}")
    for path in source.rglob("*.*"):
        (folder / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / path.relative_to(source))


def digit(number):
    return Label(int(number), str(number))


def audiomnist(folder):
    speakers = {
        "01": {"accent": "german", "age": 30, "gender": "male", "native speaker": "no"},
        "45": {"accent": "South Korean", "age": "1234", "gender": "female", "native speaker": "no"},
    }
    files = {
        "01/7_01_10.wav": wav(1, 48_000),
        "01/7_01_2.wav": wav(2, 48_000),
        "17/0_17_0.wav": wav(3, 48_000),
        "36/notes.txt": "Two repetitions are copies.",
        "45/3_45_49.wav": wav(4, 48_000),
        "audioMNIST_meta.txt": json.dumps(speakers),
    }
    write_archive(
        folder / "AudioMNIST-master.zip", {f"AudioMNIST-master/data/{k}": v for k, v in files.items()}
    )
    columns = ("label", "speaker", "repetition", "gender", "age", "accent")
    rows = {
        2: (digit(7), 1, 2, "male", 30, "German"),
        1: (digit(7), 1, 10, "male", 30, "German"),
        3: (digit(0), 17, 0, "", -1, ""),
        4: (digit(3), 45, 49, "female", -1, "South Korean"),
    }
    return {
        "train": [heard(seed, 48_000) | dict(zip(columns, row, strict=True)) for seed, row in rows.items()]
    }


def real_audiomnist(folder):
    copy_sample("audiomnist", folder)
    (last,) = (folder / "data/52").iterdir()
    speaker = json.loads((folder / "data/audioMNIST_meta.txt").read_text())["52"]
    row = heard_in(last) | {"label": digit(9), "speaker": 52, "repetition": int(last.stem.split("_")[2])}
    row |= {"gender": "female", "age": int(speaker["age"]), "accent": speaker["accent"]}
    return {"train": Rows(41, {40: row})}


def fsdd(version, folder):
    top = f"free-spoken-digit-dataset-{version}"
    files = {
        "recordings/3_theo_4.wav": wav(1, 8000),
        "recordings/8_george_5.wav": wav(2, 8000),
        "metadata.py": "",
    }
    write_archive(folder / f"{top}.tar.gz", {f"{top}/{name}": data for name, data in files.items()})
    return {
        "train": [heard(2, 8000) | {"label": digit(8), "speaker": "george", "index": 5}],
        "test": [heard(1, 8000) | {"label": digit(3), "speaker": "theo", "index": 4}],
    }


def real_fsdd(folder):
    copy_sample("fsdd", folder)
    row = {"label": digit(1), "speaker": "jackson"}
    return {
        split: Rows(60, {7: heard_in(folder / f"recordings/1_jackson_{index}.wav") | row | {"index": index}})
        for split, index in [("train", 5), ("test", 0)]
    }


ESC50_CLIPS = [
    (1, 100032, "A", Label(0, "dog")),
    (2, 100648, "A", Label(43, "car_horn")),
    (3, 103051, "C", Label(19, "thunderstorm")),
    (4, 156993, "A", Label(19, "thunderstorm")),
    (5, 156999, "C", Label(19, "thunderstorm")),
]


def esc50(folder, real=False):
    lines = [("filename", "fold", "target", "category", "esc10", "src_file", "take")]
    files, expected = {}, {}
    if real:
        copy_sample("esc50", folder)
    for fold, source, take, label in ESC50_CLIPS:
        name, esc10 = f"{fold}-{source}-{take}-{label.index}.wav", label.name == "dog"
        files[f"ESC-50-master/audio/{name}"] = wav(fold, 44_100)
        lines.append((name, fold, *label, esc10, source, take))
        sound = heard_in(folder / "audio" / name) if real else heard(fold, 44_100)
        row = {"label": label, "fold": fold, "esc10": esc10, "src_file": source, "take": take}
        expected[f"fold{fold}"] = [sound | row]
    if not real:
        write_archive(folder / "ESC-50-master.zip", files | {"ESC-50-master/meta/esc50.csv": table(*lines)})
    return expected


def bird_detection(zip_name, table_name, ids, folder, dataset_id=False):
    write_archive(folder / zip_name, {f"wav/{item}.wav": wav(i, 44_100) for i, item in enumerate(ids)})
    rows = [("itemid", "datasetid", "hasbird"), (ids[1], "x", 0), (ids[0], "x", 1)]
    (folder / table_name).write_text(table(*(row if dataset_id else row[::2] for row in rows)))
    labels = [Label(1, "bird"), Label(0, "no_bird")]
    return {"train": [heard(i, 44_100) | {"label": labels[i], "itemid": ids[i]} for i in range(2)]}


def birdvox_70k(folder):
    import h5py

    rows = []
    for sensor in (1, 2, 3, 5, 7, 10):
        with h5py.File(folder / f"BirdVox-70k_unit{sensor:02}.hdf5", "w") as file:
            for label in (Label(0, "no_call"), Label(1, "call")):
                sound = heard(sensor + 20 * label.index, 24_000)
                file[f"waveforms/unit{sensor:02}_10_{label.index}"] = sound["series"][0].astype(np.float32)
                rows.append(sound | {"label": label, "sensor": sensor})
    return {"train": rows}


def dcase_2019_task4(folder):
    header = ("filename", "onset", "offset", "event_label")
    events = [("1.wav", 0.5, 2.25, "Speech"), ("2.wav", 0.0, 10.0, "Dog"), ("1.wav", 3.0, 4.0, "Cat")]
    files = {f"audio/train/synthetic/{n}.wav": wav(n) for n in (1, 2)}
    write_archive(
        folder / "Synthetic_dataset.zip",
        files | {"synthetic_dataset.csv": table(header, *events, separator="\t")},
    )
    first = {"events": [2, 0], "onsets": [0.5, 3.0], "offsets": [2.25, 4.0], "filename": "1.wav"}
    second = {"events": [1], "onsets": [0.0], "offsets": [10.0], "filename": "2.wav"}
    return {"train": [heard(1) | first, heard(2) | second]}


def fsd_kaggle_2018(folder):
    train = {
        "fname": "0a.wav",
        "label": "Hi-hat",
        "manually_verified": 1,
        "freesound_id": 28739,
        "license": "CC0",
    }
    test = {
        "fname": "0b.wav",
        "label": "Writing",
        "usage": "Private",
        "freesound_id": 355,
        "license": "CC BY",
    }
    write_archive(folder / "FSDKaggle2018.audio_train.zip", {"FSDKaggle2018.audio_train/0a.wav": wav(1)})
    write_archive(folder / "FSDKaggle2018.audio_test.zip", {"FSDKaggle2018.audio_test/0b.wav": wav(2)})
    tables = {
        "FSDKaggle2018.meta/train_post_competition.csv": table(train, train.values()),
        "FSDKaggle2018.meta/test_post_competition_scoring_clips.csv": table(test, test.values()),
    }
    write_archive(folder / "FSDKaggle2018.meta.zip", tables)
    return {
        "train": [heard(1) | train | {"label": Label(23, "Hi-hat"), "usage": ""}],
        "test": [heard(2) | test | {"label": Label(40, "Writing"), "manually_verified": -1}],
    }


def groove(config, folder):
    files, lines, expected = {}, [], {}
    for n, split in enumerate(["test", "train", "validation", "train"]):
        stem, recorded = f"drummer{n}/session1/1_funk_9{n}_beat_4-4", n < 3
        line = {"drummer": f"drummer{n}", "session": f"drummer{n}/session1", "id": f"drummer{n}/session1/1"}
        line |= {"style": "funk/groove1", "bpm": 90 + n, "beat_type": "beat", "time_signature": "4-4"}
        line |= {"midi_filename": f"{stem}.mid", "audio_filename": f"{stem}.wav" * recorded}
        line |= {"duration": n + 0.5, "split": split}
        lines.append(line)
        files[f"groove/{stem}.mid"] = midi = b"MThd" + bytes([n])
        row = {
            k: v for k, v in line.items() if k not in ("session", "midi_filename", "audio_filename", "split")
        }
        if config == "midi":
            expected.setdefault(split, []).append(row | {"midi": midi})
        elif recorded:
            files[f"groove/{stem}.wav"] = wav(n, 44_100, 2)
            expected.setdefault(split, []).append(row | {"midi": midi} | heard(n, 44_100, 2))
    files["groove/info.csv"] = table(lines[0], *(line.values() for line in lines))
    write_archive(folder / ("groove-v1.0.0-midionly.zip" if config == "midi" else "groove-v1.0.0.zip"), files)
    return expected


def gtzan(folder):
    files = {
        "genres/rock/rock.00099.wav": wav(1, 22_050),
        "genres/rock/._rock.00099.wav": b"\0\5\26\7",
        "genres/country/country.00000.wav": wav(2, 22_050),
    }
    write_archive(folder / "genres.tar.gz", files)
    return {
        "train": [
            heard(1, 22_050) | {"label": Label(9, "rock"), "filename": "rock.00099.wav"},
            heard(2, 22_050) | {"label": Label(2, "country"), "filename": "country.00000.wav"},
        ]
    }


def irmas(folder):
    name = "[pia][cla]0189__2.wav"
    write_archive(folder / "IRMAS-TrainingData.zip", {f"IRMAS-TrainingData/pia/{name}": wav(0, 44_100, 2)})
    expected = {"train": [heard(0, 44_100, 2) | {"labels": [6], "filename": name}], "test": []}
    for n, text, labels in [(1, "gel\t\nvoi\t\n", [4, 10]), (2, "cel \r\n", [0]), (3, "sax\ncla", [7, 1])]:
        top, stem = f"IRMAS-TestingData-Part{n}", f"(0{n}) a song [live]. no-{n}"
        files = {f"{top}/Part{n}/{stem}.wav": wav(n, 44_100, 2), f"{top}/Part{n}/{stem}.txt": text}
        write_archive(folder / f"{top}.zip", files)
        expected["test"].append(heard(n, 44_100, 2) | {"labels": labels, "filename": f"{stem}.wav"})
    return expected


def picidae(folder):
    files = {
        "PicidaeDataset/Silence/7.wav": wav(1),
        "PicidaeDataset/JynxTorquilla-song/XC1234-Jynx-torquilla-2.wav": wav(2),
        "__MACOSX/PicidaeDataset/Other/._XC1-a.wav": b"\0\5\26\7",
    }
    write_archive(folder / "PicidaeDataset.zip", files)
    return {
        "train": [
            heard(1) | {"label": Label(1, "Silence"), "xeno_canto_id": ""},
            heard(2) | {"label": Label(0, "JynxTorquilla-song"), "xeno_canto_id": "XC1234"},
        ]
    }


def sonyc_ust(folder):
    tags = shared("catalog/timeseries/sonyc-ust.classes.txt").read_text().split()

    def flags(count, *present):
        return np.isin(np.arange(count), present).astype(np.uint8)

    lines = [
        ("split", "sensor_id", "audio_filename", "annotator_id", *(f"{tag}_presence" for tag in tags)),
        ("train", 3, "a.wav", 11, *flags(29, 3) * 1.0),
        ("validate", 4, "b.wav", 12, *flags(29, 0, 28) * 1.0),
        ("train", 3, "a.wav", 12, *flags(29, 28) * 2.0 - 1),
        ("validate", 4, "b.wav", 0, *flags(29, 9) * 1.0),
    ]
    (folder / "annotations-dev.csv").write_text(table(*lines))
    write_archive(folder / "audio-dev.tar.gz", {"validate/b.wav": wav(2), "train/a.wav": wav(1)})
    train = {"fine": flags(29, 3, 28), "coarse": flags(8, 0, 7), "sensor_id": 3, "filename": "a.wav"}
    validation = {"fine": flags(29, 9), "coarse": flags(8, 2), "sensor_id": 4, "filename": "b.wav"}
    return {"train": [heard(1) | train], "validation": [heard(2) | validation]}


def speech_commands(version, indices, folder):
    words = ["bed", "go", "zero"]
    files = {f"./{word}/0a7c2a8d_nohash_3.wav": wav(n) for n, word in enumerate(words)}
    files["./_background_noise_/white_noise.wav"] = wav(9)
    files["./validation_list.txt"] = "go/0a7c2a8d_nohash_3.wav\n"
    files["./testing_list.txt"] = "zero/0a7c2a8d_nohash_3.wav\n"
    write_archive(folder / f"speech_commands_{version}.tar.gz", files)
    return {
        split: [heard(n) | {"label": Label(indices[n], words[n]), "speaker": "0a7c2a8d", "utterance": 3}]
        for n, split in enumerate(["train", "validation", "test"])
    }


def speech_commands_test_set(folder):
    clips = [
        (Label(2, "yes"), "0a_nohash_0.wav"),
        (Label(0, "_silence_"), "a.wav.wav"),
        (Label(1, "_unknown_"), "b.wav"),
    ]
    files = {f"./{label.name}/{name}": wav(n) for n, (label, name) in enumerate(clips)}
    write_archive(folder / "speech_commands_test_set_v0.02.tar.gz", files)
    return {"test": [heard(n) | {"label": label, "filename": name} for n, (label, name) in enumerate(clips)]}


def tut_acoustic_scenes_2017(folder):
    scenes, expected = [Label(2, "cafe/restaurant"), Label(14, "tram")], {}
    for split, part, count in [("train", "development", 10), ("test", "evaluation", 4)]:
        top, lines, expected[split] = f"TUT-acoustic-scenes-2017-{part}", [], []
        for n in range(1, count + 1):
            name, fold = f"{part[0]}{n}.wav", 1 + n % 4 if split == "train" else 0
            write_archive(folder / f"{top}.audio.{n}.zip", {f"{top}/audio/{name}": wav(n, 44_100, 2)})
            lines.append((fold, f"audio/{name}\t{scenes[n % 2].name}\n"))
            expected[split].append(
                heard(n, 44_100, 2) | {"label": scenes[n % 2], "fold": fold, "filename": name}
            )
        lists = {"evaluate.txt": [line for _, line in lines]} if split == "test" else {}
        for k in range(1, 5) if split == "train" else ():
            lists[f"fold{k}_evaluate.txt"] = [line for fold, line in lines if fold == k]
            lists[f"fold{k}_train.txt"] = [line for fold, line in lines if fold != k]
        files = {f"{top}/evaluation_setup/{name}": "".join(text) for name, text in lists.items()}
        write_archive(folder / f"{top}.meta.zip", files)
    return expected


def vocalset(folder):
    clips = [
        ("female9", "scales", Label(0, "breathy"), "f9_scales_breathy_a", "a"),
        ("male11", "excerpts", Label(2, "vibrato"), "m11_caro_vibrato", ""),
        ("male1", "long_tones", Label(1, "forte"), "m1_long_forte", ""),
    ]
    files, rows = {"test_singers_technique.txt": "female2\n"}, []
    for n, (singer, context, label, name, vowel) in enumerate(clips):
        files[f"FULL/{singer}/{context}/{label.name}/{name}.wav"] = wav(n)
        rows.append(heard(n) | {"singer": singer, "context": context, "vowel": vowel})
        rows[-1] |= {"label": label, "technique": label.name}
    write_archive(folder / "VocalSet11.zip", files)
    return {"train": rows}


def voice_gender_detection(folder):
    files = {
        f"VoxCeleb_gender/{top}/{n}.m4a": m4a(samples(n), 16_000)
        for n, top in enumerate(["females", "males"])
    }
    write_archive(folder / "VoxCeleb_gender.zip", files)
    return {"train": [heard(0) | {"label": Label(1, "female")}, heard(1) | {"label": Label(0, "male")}]}


CASES = [
    Case("audiomnist", audiomnist),
    Case("audiomnist", real_audiomnist, note="real", real=True),
    Case("fsdd", partial(fsdd, "1.0.10")),
    Case("fsdd:v1.0.9", partial(fsdd, "1.0.9")),
    Case("fsdd", real_fsdd, note="real", real=True),
    Case("esc50", esc50),
    Case("esc50", partial(esc50, real=True), note="real", real=True),
    Case(
        "birdvox-dcase-20k",
        partial(
            bird_detection,
            "BirdVox-DCASE-20k.zip",
            "BirdVoxDCASE20k_csvpublic.csv",
            ["00-a", "00-b"],
            dataset_id=True,
        ),
    ),
    Case(
        "freefield1010",
        partial(bird_detection, "ff1010bird_wav.zip", "ff1010bird_metadata.csv", ["64486", "486"]),
    ),
    Case(
        "freefield1010",
        partial(
            bird_detection, "ff1010bird_wav.zip", "ff1010bird_metadata_2018.csv", ["55", "5"], dataset_id=True
        ),
        note="2018",
    ),
    Case(
        "warblr",
        partial(
            bird_detection,
            "warblrb10k_public_wav.zip",
            "warblrb10k_public_metadata.csv",
            ["759808e5-f824", "0e1"],
        ),
    ),
    Case("birdvox-70k", birdvox_70k),
    Case("dcase-2019-task4", dcase_2019_task4),
    Case("fsd-kaggle-2018", fsd_kaggle_2018),
    Case("groove", partial(groove, "audio")),
    Case("groove:midi", partial(groove, "midi")),
    Case("gtzan", gtzan),
    Case("irmas", irmas),
    Case("picidae", picidae),
    Case("sonyc-ust", sonyc_ust),
    Case("speech-commands", partial(speech_commands, "v0.02", [1, 11, 34])),
    Case("speech-commands:v0.01", partial(speech_commands, "v0.01", [0, 8, 29])),
    Case("speech-commands:v0.02-test-set", speech_commands_test_set),
    Case("tut-acoustic-scenes-2017", tut_acoustic_scenes_2017),
    Case("vocalset", vocalset),
    Case("voice-gender-detection", voice_gender_detection),
]
