"""What the CIFAR recipes share: the class names, and both packagings of a batch."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from sdcore.recipes.base import BaseDatasetBuilder, Columns, Split
from sdcore.sources.archives.member import Member
from sdcore.sources.archives.picking import in_order
from sdcore.sources.formats.pickles import read_pickled
from sdcore.sources.formats.raw_arrays import RawArray, contiguous, examples
from sdcore.sources.formats.records import read_records

CIFAR10_CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
_PIXELS = 3 * 32 * 32


class CifarBatches(BaseDatasetBuilder):
    # Each split's files in the python packaging; the binary one adds ".bin".
    BATCHES: ClassVar[Mapping[str, Sequence[str]]]
    # The label columns, in the order of a binary record, with their keys in a pickle.
    LABELS: ClassVar[Mapping[str, str]]
    SPLITS = {"train": Split(50_000), "test": Split(10_000)}

    def _generate_routed(self, splits: Sequence[str]) -> Iterator[tuple[str, str, Columns]]:
        wanted = {split: [(f"{name}.bin", name) for name in self.BATCHES[split]] for split in splits}
        for split, batch in in_order(self.files["archive"], wanted):
            for key, columns in self._binary(batch) if batch.suffix == ".bin" else self._pickled(batch):
                planes = columns["image"].reshape(-1, 3, 32, 32)
                columns["image"] = contiguous(planes.transpose(0, 2, 3, 1))
                yield split, key, columns

    def _binary(self, batch: Member) -> Iterator[tuple[str, Columns]]:
        for key, columns in examples({"record": read_records(batch, len(self.LABELS) + _PIXELS)}):
            records = columns["record"]
            labels = {name: records[:, index].copy() for index, name in enumerate(self.LABELS)}
            yield key, Columns(image=records[:, -_PIXELS:], **labels)

    def _pickled(self, batch: Member) -> Iterator[tuple[str, Columns]]:
        pixels, *labels = read_pickled(batch, "data", *self.LABELS.values())
        named = zip(self.LABELS, map(RawArray.labels, labels), strict=True)
        return examples({"image": pixels.expect(_PIXELS), **dict(named)})
