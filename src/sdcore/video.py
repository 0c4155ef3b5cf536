"""The video datasets by class name: `UCF101(split="train")` is `sdcore.load("ucf101", "train")`."""

from sdcore.loader.class_names import Spelling

CLEVRER = Spelling("clevrer")
HMDB51 = Spelling("hmdb51")
Kinetics400 = Spelling("kinetics400")
MovingMNIST = Spelling("moving-mnist")
SomethingSomethingV2 = SSv2 = Spelling("ssv2")
UCF101 = Spelling("ucf101")
