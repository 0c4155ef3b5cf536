"""Prints, as JSON, what programs can rely on in the `sd` that is installed.

Run it under a release, in an empty folder, to freeze that release's `surface-VERSION.json`.
"""

import hashlib
import importlib
import inspect
import json
import subprocess
import sys

import numpy as np
import typer.main

import sdcore
from sdcli.main import app

# The first release's manual shows these, or its recipes import them. Later ones add to the list.
MODULES = """
    sdcore sdcore.errors sdcore.schema sdcore.pipelines sdcore.images sdcore.timeseries sdcore.video
    sdcore.recipes.base sdcore.features.video sdcore.loader.spellings sdcore.operations.listing
"""
READERS = """
    archives class_folders clips csv_pixels edf hdf5 hdf5_groups idx index_files listed_files mat_arrays
    named_files nested_archives norb npy picking pickles raw_arrays records ts wrapped_slices
"""
CLIPS = {"num_frames": 2, "sampling": "random", "seed": 5, "output": "numpy", "decoder": "av"}


def parameters(function):
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    plain = (type(None), bool, int, float, str, tuple)
    return [
        [p.name, p.kind.name, repr(p.default) if isinstance(p.default, plain) else p.default is not p.empty]
        for p in found
    ]


def offered(module):
    """Its `__all__`, or else what it defines. A moved module also answers for what it imports."""
    if module.__name__ == "sdcore" or sdcore.__version__ != "0.1.0":
        return [name for name in dir(module) if name[0] != "_"]
    own = [n for n, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
    openers = [name for name, value in vars(module).items() if type(value).__name__ == "Spelling"]
    return [name for name in getattr(module, "__all__", own + openers) if name[0] != "_"]


def names():
    found = {}
    for path in [*MODULES.split(), *(f"sdcore.sources.{reader}" for reader in READERS.split())]:
        module = importlib.import_module(path)
        for name in offered(module):
            value = getattr(module, name)
            if inspect.ismodule(value) and path != "sdcore":
                continue
            found[f"{path}.{name}"] = parameters(value) if callable(value) else []
            if inspect.isclass(value) and value.__module__.startswith("sdcore") and path.count(".") == 0:
                for member, each in inspect.getmembers(value):
                    if member[0] != "_" and (inspect.isfunction(each) or isinstance(each, property)):
                        found[f"{path}.{name}.{member}"] = parameters(each) if callable(each) else []
    return {name: value for name, value in found.items() if name.count(".") > 1 or name[7:] in sdcore.__all__}


def flags():
    commands = typer.main.get_command(app).commands
    return sorted(f"{name} {flag}" for name, each in commands.items() for p in each.params for flag in p.opts)


def keys_of(value, prefix):
    if isinstance(value, dict):
        return {key for name, each in value.items() for key in keys_of(each, f"{prefix}.{name}")} | {prefix}
    return (
        {key for each in value for key in keys_of(each, prefix)} | {prefix}
        if type(value) is list
        else {prefix}
    )


def json_keys():
    keys = set()
    for command in [
        "prepare demo demo-video --workers 1 --shard-size 200kB",
        "convert demo-video --to frames --codec raw --workers 1",
        "inspect",
        "inspect demo",
        "verify",
        "push demo ./other",
        "purge demo --dry-run",
        "list demo",
    ]:
        printed = subprocess.check_output([sys.executable, "-m", "sdcli", *command.split(), "--json"])
        keys |= keys_of(json.loads(printed), command.split()[0])
    return sorted(keys)


def digest(arrays):
    return hashlib.sha256(b"".join(np.ascontiguousarray(each).tobytes() for each in arrays)).hexdigest()[:16]


def draws():
    """Digests of pixels that no resizer or lossy decoder has touched, and the states that go with them."""
    ds, found = sdcore.load("demo", "train").with_format("numpy"), {}
    steps = [{"type": "RandomCrop", "size": 24, "padding": 4}, {"type": "RandomHorizontalFlip"}]
    for shuffle in (True, "shards", "shards-only"):
        batches = ds.with_pipeline(steps, seed=3).batches(64, shuffle, 7, rank=1, world_size=2)
        batches.set_epoch(2)
        found[f"batches {shuffle}"] = digest(batch["image"] for batch in batches), batches.state_dict()
    found["batches without a seed"] = digest(b["image"] for b in ds.with_pipeline(steps).batches(64, True))
    found["rows"] = digest(ds.with_pipeline(steps, seed=3)[index]["image"] for index in range(9))
    found["sampler"] = digest([list(ds.make_sampler("random", seed=4))])
    found["views"] = digest(v["label"] for v in (ds.shuffle(5), *ds.train_test_split(0.2, seed=6).values()))

    clips = sdcore.load("demo-video", "train")
    frames = [row["video"] for row in clips.set_video_decode(CLIPS, num_frames=12, sampling="start")]
    starts = clips.set_video_decode(CLIPS, num_frames=1).batches(1, seed=9)
    starts.set_epoch(1)
    found["seeded clips"] = [
        next((at for at, frame in enumerate(whole) if np.array_equal(frame, batch["video"][0, 0])), None)
        for whole, batch in zip(frames, starts, strict=True)
    ]
    windows = sdcore.load("demo-video@frames-raw", "train", window_length=4, hop_size=3)
    batches = windows.select_columns("frame_indices").batches(16, True, 1)
    found["windows"] = digest(batch["frame_indices"] for batch in batches), batches.state_dict()["position"]
    return found


if __name__ == "__main__":
    surface = {"names": names(), "flags": flags(), "json": json_keys(), "draws": draws()}
    lines = [
        f'"{part}": '
        + (
            "{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in entries.items()) + "\n}"
            if isinstance(entries, dict)
            else json.dumps(entries)
        )
        for part, entries in surface.items()
    ]
    print("{\n" + ",\n".join(lines) + "\n}")
