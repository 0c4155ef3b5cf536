"""Resizing where cykooz.resizer has no wheel, and where OpenCV's packages have broken each other."""

import os
import subprocess
import sys

import numpy as np
import pytest

from sdcore.features.image import resizing
from support.steps import photo


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "box", "lanczos"])
@pytest.mark.parametrize(("dtype", "unit"), [("u1", 1), ("u2", 257), ("f4", 1 / 255), ("i4", 1)])
def test_pillow_gives_the_pixels_of_the_simd_resizer(interpolation, dtype, unit, monkeypatch):
    pytest.importorskip("cykooz_resizer")
    source = (np.dstack([photo(0), photo(1)]) * float(unit)).astype(dtype)
    for channels in range(1, 7):
        for size, box in [((37, 41), None), ((111, 53), None), ((23, 31), (0.25, 0.5, 120.5, 90.25))]:
            arguments = source[..., :channels], size, interpolation
            expected = resizing.resize(*arguments, box=box)
            with monkeypatch.context() as patch:
                patch.setattr(resizing, "_HAS_SIMD", False)
                patch.setitem(sys.modules, "cykooz_resizer", None)
                actual = resizing.resize(*arguments, box=box)
            assert actual.dtype == expected.dtype
            np.testing.assert_allclose(
                actual / unit, expected / unit, atol=1 if interpolation == "bilinear" else 2
            )


@pytest.mark.parametrize(
    ("module", "cause"),
    [("raise ImportError('libGL.so.1: cannot open shared object file')", "libGL.so.1"), ("", "no attribute")],
    ids=["no libGL", "half uninstalled"],
)
def test_a_broken_opencv_is_named_with_its_cure(tmp_path, module, cause):
    (tmp_path / "cv2.py").write_text(module)
    program = (
        "import numpy; from sdcore.pipelines import Compose;"
        "Compose([dict(type='RandomHorizontalFlip', p=1)])({'image': numpy.zeros((8, 8, 3), 'u1')})"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    message = result.stderr.partition("MissingExtra: OpenCV")[2]
    assert cause in message and "pip install opencv-python-headless" in message
