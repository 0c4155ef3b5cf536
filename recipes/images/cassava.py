"""Cassava leaves. The classes are in alphabetical order, as in TFDS; stable-datasets puts `cmd` second."""

from sdcore.recipes.base import Split
from sdcore.schema import DatasetSource, DownloadInfo
from sdrecipes.images._photos import ClassFolders


class Cassava(ClassFolders):
    NAME = "cassava"
    SOURCE = DatasetSource(
        title="iCassava 2019 leaf disease",
        homepage="https://www.kaggle.com/c/cassava-disease/overview",
        citation="Ernest Mwebaze, Timnit Gebru, Andrea Frome, Solomon Nsumba, Jeremy Tusubira. iCassava "
        "2019 Fine-Grained Visual Categorization Challenge. arXiv:1908.02900, 2019.",
        assets={
            "images": DownloadInfo(
                url="https://storage.googleapis.com/emcassavadata/cassavaleafdata.zip",
                size=1_354_096_203,
                checksum="sha256:8ae63d2ef7dee0899d252a748523e603f97e2ae7022f103f92fc42a9fce74d95",
            )
        },
    )
    SPLITS = {"train": Split(5656), "validation": Split(1889), "test": Split(1885)}
    # Bacterial blight, brown streak disease, green mite, mosaic disease.
    CLASSES = ("cbb", "cbsd", "cgm", "cmd", "healthy")
