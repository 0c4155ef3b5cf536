"""Stereo pairs of 50 toys under varied poses and lights."""

from pathlib import Path

from sdcore.features import ClassLabel, Image, Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo, Features
from sdcore.sources.archives.picking import asset_file
from sdcore.sources.formats.norb import read_norb
from sdcore.sources.formats.raw_arrays import RawArray, examples

_HOME = "https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/"
_STEMS = {
    "train": "smallnorb-5x46789x9x18x6x2x96x96-training",
    "test": "smallnorb-5x01235x9x18x6x2x96x96-testing",
}
_CLASSES = ["four-legged animals", "human figures", "airplanes", "trucks", "cars"]
_FACTORS = ["instance", "elevation", "azimuth", "lighting"]


def _asset(split: str, content: str, sha256: str, size: int) -> dict[str, DownloadInfo]:
    name = f"{_STEMS[split]}-{content}.mat"
    repack = f"https://huggingface.co/datasets/randall-lab/small-norb/resolve/main/smallnorb-{split}.zip"
    others = [DownloadInfo(filename=name), DownloadInfo(repack)]
    asset = DownloadInfo(f"{_HOME}{name}.gz", checksum=f"sha256:{sha256}", size=size, alternatives=others)
    return {f"{split}_{content}": asset}


class SmallNORB(BaseDatasetBuilder):
    NAME = "small-norb"
    SOURCE = DatasetSource(
        title="small NORB",
        homepage=_HOME,
        citation="Yann LeCun, Fu Jie Huang, Léon Bottou. Learning Methods for Generic Object Recognition "
        "with Invariance to Pose and Lighting. CVPR, 2004.",
        assets={
            **_asset(
                "train", "info", "de7eb932ebe7a4ee16217fead60660d0eb3d23632c2f4d1c51f88c501c17bf32", 71_052
            ),
            **_asset(
                "train",
                "dat",
                "5ffd6272a07d32695ee1082a26a41a93a37aab8c28da047f8c34ed348d214873",
                131_896_188,
            ),
            **_asset("train", "cat", "2784e542c1922060691090952b6cd6278879a216c90f81476f0f00256d42cdaa", 348),
            **_asset(
                "test", "info", "16adf314226327ee006d1a44db8cfef52773c06c829951d5653a9f6f310248a2", 10_428
            ),
            **_asset(
                "test", "dat", "cf7104eed3e51174d2f65b66d1e5878b9da233b886f161b0d88f4510ba2c7474", 130_799_817
            ),
            **_asset("test", "cat", "ecaf6d5bb8c3bc5eab9cf0258f6d2198dd474e016e374836fc097f2e5ff509ff", 347),
        },
    )
    SPLITS = {split: Split(24_300, [f"{split}_dat", f"{split}_cat", f"{split}_info"]) for split in _STEMS}

    def _info(self) -> DatasetInfo:
        images = dict.fromkeys(["left_image", "right_image"], Image(shape=(96, 96)))
        factors = dict.fromkeys(_FACTORS, Value("int64"))
        return DatasetInfo(Features({**images, "category": ClassLabel(names=_CLASSES), **factors}))

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        def read(content: str) -> RawArray:
            name = f"{_STEMS[split]}-{content}.mat"
            return read_norb(asset_file(self.files[f"{split}_{content}"], f"{name}.gz", name))

        arrays = {
            "pairs": read("dat").expect(2, 96, 96),
            "category": read("cat").labels(),
            "factors": read("info").expect(4),
        }
        for key, columns in examples(arrays):
            columns["left_image"], columns["right_image"] = columns.pop("pairs").swapaxes(0, 1)
            columns.update(zip(_FACTORS, columns.pop("factors").T, strict=True))
            # The files count azimuth in steps of two.
            columns["azimuth"] = columns["azimuth"] // 2
            yield key, columns
