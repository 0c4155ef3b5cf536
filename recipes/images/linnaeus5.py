"""Berries, birds, dogs, flowers and other things. The archive is a RAR, which needs the `rar` extra."""

from sdcore.recipes.base import Split
from sdcore.schema import DatasetSource, DownloadInfo
from sdrecipes.images._photos import ClassFolders


class Linnaeus5(ClassFolders):
    NAME = "linnaeus5"
    SOURCE = DatasetSource(
        title="Linnaeus 5 (256x256)",
        homepage="http://chaladze.com/l5/",
        citation="G. Chaladze, L. Kalatozishvili. Linnaeus 5 Dataset for Machine Learning. 2017.",
        assets={"images": DownloadInfo(url="http://chaladze.com/l5/img/Linnaeus%205%20256X256.rar")},
    )
    SPLITS = {"train": Split(6000), "test": Split(2000)}
    CLASSES = ("berry", "bird", "dog", "flower", "other")
