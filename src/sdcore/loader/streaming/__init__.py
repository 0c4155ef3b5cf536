"""What a pass needs when its files come through a scratch folder: enough room, and the files in time."""
