"""Hugging Face data as pyarrow alone can write it, and the owners' libraries, kept off the network."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

IMAGE = {"_type": "Image"}


def classes(*names):
    return {"_type": "ClassLabel", "names": list(names)}


def files(*contents):
    """A column of media, named 0.jpg, 1.jpg and so on."""
    cells = [content and {"bytes": content, "path": f"{n}.jpg"} for n, content in enumerate(contents)]
    return pa.array(cells, pa.struct({"bytes": pa.binary(), "path": pa.string()}))


def parquet(columns, row_group_size=None, **described):
    """A file's bytes. `described` holds the features as `datasets` records them."""
    table, file = pa.table(columns), pa.BufferOutputStream()
    if described:
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": described}})})
    pq.write_table(table, file, row_group_size)
    return file.getvalue().to_pybytes()


def offline(name, monkeypatch, folder):
    """The library, or a skipped test. It reads its settings once, as it is imported."""
    for variable in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setenv(variable, "1")
    monkeypatch.setenv("HF_HOME", str(folder / "hf"))
    monkeypatch.setenv("CROISSANT_CACHE", str(folder / "croissant"))
    library = pytest.importorskip(name)
    if name == "datasets":
        # Another test may have imported it first.
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        monkeypatch.setattr(library.config, "HF_HUB_OFFLINE", True)
        monkeypatch.setattr(library.config, "HF_DATASETS_CACHE", folder / "hf")
    return library
