"""The generated shapes, which have no raw files."""

from support.catalogue import Case, Rows


def has_bright_shape_on_dark_paper(image):
    return image.shape == (32, 32, 3) and image[0, 0].max() < 64 and image.max() >= 128


def demo(folder):
    row = {"image": has_bright_shape_on_dark_paper, "label": lambda label: label in range(4)}
    return {"train": Rows(2000, {0: row, 1999: row}), "test": Rows(400, {0: row})}


CASES = [Case("demo", demo, options={"source": None})]
