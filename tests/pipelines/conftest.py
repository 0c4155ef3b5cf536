import numpy as np
import pytest

import sdcore
from support.steps import dataset, encoded, photo


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    """Twelve rows of three classes: as `small` pixels of one shape, and as `files` of many sizes."""

    def made(image, pictures):
        features = {"image": image, "label": sdcore.ClassLabel(num_classes=3), "id": sdcore.Value("int64")}
        rows = [{"image": each, "label": n % 3, "id": n} for n, each in enumerate(pictures)]
        return dataset(features, rows, tmp_path_factory.mktemp("root")).with_format("numpy")

    small = [photo(n, 20, 24) for n in range(12)]
    return {
        "small": made(sdcore.Image((20, 24, 3)), small),
        "grey": made(sdcore.Image((20, 24)), [np.ascontiguousarray(each[..., 0]) for each in small]),
        "files": made(
            sdcore.Image(mode="RGB"),
            [encoded(photo(n, 30 + n, 44 - n), "JPEG" if n % 4 else "PNG", quality=98) for n in range(12)],
        ),
    }
