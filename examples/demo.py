"""The job's side of `make demo`: opens the caches that it prepared, and reads from them."""

import sdcore

for address in ("demo", "demo@lance"):
    images = sdcore.load(address, split="train")
    batch = next(iter(images.batches(256, shuffle=True, seed=0)))
    first = images.features["label"].names[batch["label"][0]]
    print(f"{address}: {len(images):,} images, a batch of {batch['image'].shape}, first a {first}")

clips = sdcore.load("demo-video", split="train").set_video_decode(num_frames=8, output="numpy")
print(f"demo-video: {len(clips)} clips, one decoded to {clips[0]['video'].shape}")

windows = sdcore.load("demo-video@frames", split="train", window_length=8, resize=64, crop="center")
batch = next(iter(windows.batches(4, shuffle=True, seed=0)))
print(f"demo-video@frames: {len(windows)} windows, a batch of {batch['video'].shape}")
