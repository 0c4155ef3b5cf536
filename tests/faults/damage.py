"""What can befall a file."""


def flip_a_byte(path, rng):
    content = bytearray(path.read_bytes())
    content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
    path.write_bytes(content)


def truncate(path, rng):
    content = path.read_bytes()
    path.write_bytes(content[: rng.choice([0, rng.randrange(len(content)), len(content) - 1])])


def swap(path, others, rng):
    """With a file of the same kind if there is one, as that is the hardest to notice."""
    content = path.read_bytes()
    different = [other for other in others if other.read_bytes() != content]
    other = rng.choice([other for other in different if other.suffix == path.suffix] or different)
    path.write_bytes(other.read_bytes())
    other.write_bytes(content)
    return other
