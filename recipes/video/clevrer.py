"""Videos of colliding objects. `questions` and `annotations` are JSON text; `test` has no annotations."""

import json
from pathlib import Path

from sdcore.errors import BadInput
from sdcore.features import Value, Video
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo, Features
from sdcore.sources.archives import Member, members
from sdcore.sources.formats.index_files import index_file
from sdcore.sources.labels.listed_files import Listed, listed_examples, video_content
from sdcore.sources.labels.named_files import named_files


class CLEVRER(BaseDatasetBuilder):
    NAME = "clevrer"
    SOURCE = DatasetSource(
        title="CLEVRER (videos with questions)",
        homepage="http://clevrer.csail.mit.edu/",
        citation="Kexin Yi, Chuang Gan, Yunzhu Li, Pushmeet Kohli, Jiajun Wu, Antonio Torralba, Joshua B. "
        "Tenenbaum. CLEVRER: CoLlision Events for Video REpresentation and Reasoning. ICLR, 2020.",
        license="CC0-1.0",
        assets={
            "train": DownloadInfo(url="http://data.csail.mit.edu/clevrer/videos/train/video_train.zip"),
            "train_questions": DownloadInfo(url="http://data.csail.mit.edu/clevrer/questions/train.json"),
            "train_annotations": DownloadInfo(
                url="http://data.csail.mit.edu/clevrer/annotations/train/annotation_train.zip"
            ),
            "validation": DownloadInfo(
                url="http://data.csail.mit.edu/clevrer/videos/validation/video_validation.zip"
            ),
            "validation_questions": DownloadInfo(
                url="http://data.csail.mit.edu/clevrer/questions/validation.json"
            ),
            "validation_annotations": DownloadInfo(
                url="http://data.csail.mit.edu/clevrer/annotations/validation/annotation_validation.zip"
            ),
            "test": DownloadInfo(url="http://data.csail.mit.edu/clevrer/videos/test/video_test.zip"),
            "test_questions": DownloadInfo(url="http://data.csail.mit.edu/clevrer/questions/test.json"),
        },
    )
    SPLITS = {
        "train": Split(10_000, ["train", "train_questions", "train_annotations"]),
        "validation": Split(5000, ["validation", "validation_questions", "validation_annotations"]),
        "test": Split(5000, ["test", "test_questions"]),
    }

    def _info(self) -> DatasetInfo:
        return DatasetInfo(
            Features(
                video=Video(storage="bytes"),
                scene_index=Value("int64"),
                video_filename=Value("string"),
                questions=Value("string"),
                annotations=Value("string", nullable=True),
            )
        )

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        listed = {}
        for scene in index_file(self.files[f"{split}_questions"], f"{split}.json").json():
            columns = {key: scene[key] for key in ("scene_index", "video_filename")}
            columns |= {"questions": json.dumps(scene["questions"]), "annotations": None}
            listed[scene["video_filename"]] = Listed(split, columns)
        # The annotations are too large to hold, so each is read when its video comes.
        annotations = {} if split == "test" else self._annotation_files(split)
        for _, key, example in listed_examples(members(data_path), listed, "video", video_content):
            if isinstance(example, dict) and split != "test":
                if file := annotations.get(example["scene_index"]):
                    example["annotations"] = file.text()
                else:
                    example = BadInput(f"scene {example['scene_index']} has no annotation file")
            yield key, example

    def _annotation_files(self, split: str) -> dict[int, Member]:
        files = members(self.files[f"{split}_annotations"])
        return {int(scene): member for (scene,), member in named_files(files, r"annotation_(\d+)\.json")}
