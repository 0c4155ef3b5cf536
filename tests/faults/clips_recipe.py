"""The dataset that the fault suite builds. Parts of video are small, so a few rows make several."""

import sdcore


class Clips(sdcore.BaseDatasetBuilder):
    SOURCE = sdcore.DatasetSource(
        assets={
            split: sdcore.DownloadInfo(filename=f"{split}.tar", manual=True) for split in ("train", "test")
        }
    )

    def _info(self):
        return sdcore.DatasetInfo({"video": sdcore.Video(), "number": sdcore.Value("int64")})

    def _generate_examples(self, data_path, split):
        for member in sdcore.members(data_path):
            yield member.name, {"video": member.read(), "number": int(member.stem)}
