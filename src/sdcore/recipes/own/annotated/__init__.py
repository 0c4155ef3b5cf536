"""The readers of pictures whose annotations lie in other files: coco, yolo, voc, masks and captions."""
