"""The video datasets by class name: `UCF101(split="train")` is `sdcore.load("ucf101", "train")`."""

from sdcore.loader.class_names import DatasetOpener

CLEVRER = DatasetOpener("clevrer")
HMDB51 = DatasetOpener("hmdb51")
Kinetics400 = DatasetOpener("kinetics400")
MovingMNIST = DatasetOpener("moving-mnist")
SomethingSomethingV2 = SSv2 = DatasetOpener("ssv2")
UCF101 = DatasetOpener("ucf101")
