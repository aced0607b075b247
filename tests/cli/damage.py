"""Seeded damage to a recording."""

import random

KINDS = ("cut", "zeroed", "flipped", "removed")


def damaged_copies(data, count, seed, edges=0):
    """Gives (kind, start, end, copy). With `edges`, two in three lie that near an end."""
    chance = random.Random(seed)
    for number in range(count):
        kind, copy = KINDS[number % 4], bytearray(data)
        start = chance.randrange(1, len(data))
        if edges and number % 3:
            near = int(edges ** chance.random())
            start = near - (kind != "cut") if number % 3 == 1 else len(data) - near
        end = min(start + int(40000 ** chance.random()), len(data))
        if kind == "cut":
            end = len(data)
        if kind == "flipped":
            end = start + 1
            copy[start] ^= 1 << chance.randrange(8)
        else:
            copy[start:end] = bytes(end - start) if kind == "zeroed" else b""
        if copy != data:
            yield kind, start, end, bytes(copy)
