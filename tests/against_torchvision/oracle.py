"""Answers questions with the real torchvision. It runs in a Python of its own, which has no `sdcore`.

Usage: oracle.py QUESTIONS ANSWERS. The first is a pickled {name: (function, arguments)}.
"""

import inspect
import itertools
import pickle
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import PIL.Image
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2


def built(step):
    given = {name: value for name, value in step.items() if name != "type"}
    if "transforms" in given:
        given["transforms"] = [built(inner) for inner in given["transforms"]]
    return getattr(v2, step["type"])(**given)


def scripted(transform, numbers, *inputs):
    """The transform's result where its random numbers from 0 to 1 are these, in turn, and then zeros."""
    draw = itertools.chain(numbers, itertools.repeat(0.0)).__next__

    def randint(*ends, size=()):
        low, high = (0, *(end for end in ends if isinstance(end, int)))[-2:]
        return torch.tensor(low + int(draw() * (high - low)))

    def randperm(count):
        orders = list(itertools.permutations(range(count)))
        return orders[int(draw() * len(orders))]

    def uniform_(tensor, low, high):
        return tensor.fill_(low if low == high else low + (high - low) * draw())

    with (
        mock.patch.multiple(torch, rand=lambda _: draw(), randint=randint, randperm=randperm),
        mock.patch.object(torch.Tensor, "uniform_", uniform_),
    ):
        return transform(*inputs)


def pictures(step, numbers, arrays, as_pillow=False):
    """Of H x W x C arrays."""
    transform = built(step)
    if as_pillow:
        given = [PIL.Image.fromarray(array.squeeze(2) if array.shape[2] == 1 else array) for array in arrays]
        return [np.atleast_3d(scripted(transform, numbers, picture)) for picture in given]
    given = [torch.from_numpy(array).permute(2, 0, 1) for array in arrays]
    return [scripted(transform, numbers, picture).permute(1, 2, 0).numpy() for picture in given]


def annotations(step, numbers, mask, boxes):
    row = {
        "image": tv_tensors.Image(torch.zeros(3, *mask.shape, dtype=torch.uint8)),
        "mask": tv_tensors.Mask(mask),
        "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=mask.shape),
    }
    if step["type"] in ("Pad", "RandomCrop", "RandomRotation", "RandomAffine"):
        step = step | {"fill": {tv_tensors.Mask: 255, "others": 0}}
    row = scripted(built(step), numbers, row)
    return row["mask"].numpy(), row["boxes"].numpy()


def mixed(step, share, numbers, batch, labels):
    transform = built(step)
    transform._dist = mock.Mock(sample=lambda _: share)
    results = scripted(transform, numbers, torch.from_numpy(batch), torch.from_numpy(labels))
    return [result.numpy() for result in results]


def signature(name):
    return [
        (p.name, p.kind.name, "required" if p.default is p.empty else getattr(p.default, "value", p.default))
        for p in inspect.signature(getattr(v2, name)).parameters.values()
    ]


def samples(steps, array, count):
    """Every third row and column of `count` results."""
    transform, picture = v2.Compose(list(map(built, steps))), torch.from_numpy(array).permute(2, 0, 1)
    return np.array([transform(picture).permute(1, 2, 0).numpy()[::3, ::3] for _ in range(count)])


def changes(step, size, count):
    """For each of `count` pictures, the names and amounts of the changes that the step would make."""
    transform, picture, made = built(step), torch.zeros(3, *size, dtype=torch.uint8), []

    def note(_, function, given, *__, **arguments):
        made[-1].append((function.__name__, np.ravel(*arguments.values())[0].item()))
        return given

    def note_policy(_, given, name, magnitude, **__):
        made[-1].append((name, magnitude))
        return given

    with (
        mock.patch.object(v2.Transform, "_call_kernel", note),
        mock.patch.object(v2.RandAugment.__base__, "_apply_image_or_video_transform", note_policy),
    ):
        for _ in range(count):
            made.append([])
            transform(picture)
    return made


def mixtures(step, batch, count):
    """The first row's picture and label, of `count` batches of two."""
    transform, given = built(step), (torch.from_numpy(batch), torch.arange(2))
    return np.array([np.append(*(both[0] for both in transform(*given))) for _ in range(count)])


def answer(function, arguments):
    torch.default_generator.manual_seed(0)
    return globals()[function](*arguments)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    questions = pickle.loads(Path(sys.argv[1]).read_bytes())
    answers = {name: answer(*question) for name, question in questions.items()}
    Path(sys.argv[2]).write_bytes(pickle.dumps(answers))
