"""Train a small classifier on generated shapes, with random crops and flips applied as batches are read."""

import tempfile

import torch
from torch import nn

import sdcore

NORMALIZE = {"type": "Normalize", "mean": [0.25, 0.25, 0.25], "std": [0.25, 0.25, 0.25]}
AUGMENT = [{"type": "RandomCrop", "size": 32, "padding": 2}, {"type": "RandomHorizontalFlip"}, NORMALIZE]


def main(root: str) -> None:
    sdcore.prepare("demo", cache_dir=root)  # on a cluster, once: sd prepare demo
    splits = sdcore.load("demo", cache_dir=root)
    train = splits["train"].with_pipeline(AUGMENT)
    test = splits["test"].with_pipeline([NORMALIZE])

    torch.manual_seed(0)
    model = nn.Sequential(
        *(layer for n in (3, 24, 24) for layer in (nn.Conv2d(n, 24, 3, 2, 1), nn.BatchNorm2d(24), nn.ReLU())),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(24, train.features["label"].num_classes),
    )
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)
    loader = train.loader(64, shuffle=True, seed=0, threads=1)
    for _ in range(2):
        for batch in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch["image"]), batch["label"]).backward()
            optimizer.step()

    model.eval()
    right = sum((model(b["image"]).argmax(1) == b["label"]).sum() for b in test.loader(256, exact=True))
    print(f"accuracy {right / len(test):.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
