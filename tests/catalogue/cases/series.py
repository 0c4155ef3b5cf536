"""Time series that arrive as text or EDF."""

import shutil
import struct
from functools import partial

import numpy as np

from support.catalogue import Case, Label, Rows, mat, write_archive
from support.environment import shared

# Neither sorted as text nor as numbers.
CLASSES = ["2", "10", "1"]


def values(seed, channels, length):
    return np.random.default_rng(seed).normal(size=(channels, length)).round(8)


def ts_text(cases, classes):
    lines = ["# Grüße", "@problemname x", f"@CLASSLABEL true {' '.join(classes)}", "@data"]
    for series, label in cases:
        lines.append(":".join([*(",".join(map(str, c)).replace("nan", "?") for c in series), label]))
    return "\n".join(lines)


def arff_text(cases, classes):
    steps = [f"@attribute att{step} numeric" for step in range(cases[0][0].shape[1])]
    lines = ["% a comment", "@relation x", *steps, f"@attribute target {{{','.join(classes)}}}", "@data"]
    return "\n".join(lines + [",".join([*map(str, s[0]), label]).replace("nan", "?") for s, label in cases])


def problem(name, folder, *, channels=1, classes=CLASSES, suffix="ts", zip_name=None, inside=""):
    files, expected = {}, {}
    for seed, split in enumerate(["train", "test"]):
        cases = [
            (values(10 * seed + i, channels, 5 + i * (suffix == "ts")), label)
            for i, label in enumerate(classes[::-1][: 3 - seed])
        ]
        cases[0][0][0, 1] = np.nan
        write = ts_text if suffix == "ts" else arff_text
        for decoy in (f"{name}_eq", f"Other{name}"):
            files[f"{inside}{decoy}_{split.upper()}.{suffix}"] = write(cases[:1], classes)
        files[f"{inside}{name}_{split.upper()}.{suffix}"] = write(cases, classes)
        expected[split] = [{"series": s, "label": Label(classes.index(c), c)} for s, c in cases]
    write_archive(folder / (zip_name or f"{name}.zip"), files)
    return expected


def real_problem(relative, classes, folder):
    source = shared(f"samples/{relative}")
    shutil.copytree(source, folder / source.name, copy_function=shutil.copyfile)
    (folder / source.name).chmod(0o755)
    expected = {}
    for split in ("train", "test"):
        text = (source / f"{source.name}_{split.upper()}.ts").read_text(encoding="utf-8")
        cases = [line.split(":") for line in text.partition("@data")[2].split()]
        rows = {
            index: {
                "series": np.array([[float(v.replace("?", "nan")) for v in c.split(",")] for c in case[:-1]]),
                "label": Label(classes.index(case[-1]), case[-1]),
            }
            for index, case in enumerate(cases)
            if index % 50 == 0 or "?" in case[0]
        }
        expected[split] = Rows(len(cases), rows)
    return expected


def numbered(count):
    return [str(number) for number in range(1, count + 1)]


def edf(digital, labels):
    """Records of one second at 256 Hz and 0.1 uV a step, said to be EDF+C but with no annotation channel."""
    count, seconds = len(digital), digital.shape[1] // 256
    fields = [("0", 8), ("X X X X", 80), ("Startdate X X X X", 80), ("01.01.00", 8), ("00.00.00", 8)]
    fields += [(256 * (count + 1), 8), ("EDF+C", 44), (seconds, 8), (1, 8), (count, 4)]
    fields += [(label, 16) for label in labels]
    for field in [
        ("", 80),
        ("uV", 8),
        (-3276.7, 8),
        (3276.7, 8),
        (-32767, 8),
        (32767, 8),
        ("", 80),
        (256, 8),
    ]:
        fields += [field] * count
    header = "".join(str(value).ljust(width) for value, width in [*fields, ("", 32 * count)])
    records = digital.reshape(count, seconds, 256).transpose(1, 0, 2)
    return header.encode() + struct.pack(f"<{records.size}h", *records.flat)


def seizures_neonatal(folder):
    cells, rows = np.empty((1, 79), object), {}
    for subject in range(1, 80):
        random, seconds = np.random.default_rng(subject), 1 + subject % 2
        digital = random.integers(-32767, 32768, (21, 256 * seconds))
        digital[0, 0] = -32768
        labels = [f"EEG C{n}-{'Ref' if subject % 2 else 'REF'}" for n in range(21)]
        (folder / f"eeg{subject}.edf").write_bytes(edf(digital, labels))
        cells[0, subject - 1] = marks = random.integers(0, 2, (3, seconds)).astype(float)
        rows[subject - 1] = {
            "series": digital / 10,
            "annotations": marks,
            "subject": subject,
            "sample_rate": 256,
            "channel_names": [f"EEG C{n}-REF" for n in range(21)],
        }
    (folder / "annotations_2017.mat").write_bytes(mat(annotat_new=cells))
    return {"train": Rows(79, rows)}


CASES = [
    Case("ucr:ArrowHead", partial(problem, "ArrowHead")),
    Case("ucr:Adiac", partial(problem, "Adiac", zip_name="UCR Archive 2018.zip", inside="UCR/Adiac/")),
    Case("ucr:GunPoint", partial(real_problem, "ucr/GunPoint", numbered(2)), real=True),
    Case("ucr:DodgerLoopDay", partial(real_problem, "ucr/DodgerLoopDay", numbered(7)), real=True),
    Case(
        "ucr:MelbournePedestrian", partial(real_problem, "ucr/MelbournePedestrian", numbered(10)), real=True
    ),
    Case("uea:PEMS-SF", partial(problem, "PEMS-SF", channels=3)),
    Case(
        "uea:BasicMotions",
        partial(real_problem, "uea/BasicMotions", ["Standing", "Running", "Walking", "Badminton"]),
        real=True,
    ),
    Case("japanese-vowels", partial(real_problem, "uea/JapaneseVowels", numbered(9)), real=True),
    Case("cats-dogs", partial(problem, "CatsDogs", classes=["cat", "dog"], suffix="arff")),
    Case("mosquito-sound", partial(problem, "MosquitoSound", classes=list("fedcba"), suffix="arff")),
    Case("phoneme", partial(problem, "Phoneme", classes=numbered(39))),
    Case("right-whale-calls", partial(problem, "RightWhaleCalls", classes=["yes", "no"])),
    Case("urban-sound", partial(problem, "UrbanSound", classes=numbered(10))),
    Case("seizures-neonatal", seizures_neonatal),
]
