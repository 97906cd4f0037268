"""Join rows into groups, never two that exclude each other."""

import numpy as np


def join(pairs: np.ndarray, cost: np.ndarray, keys: list[set[int]]) -> np.ndarray:
    """Each row's group, from 0. Pairs join cheapest first, unless their groups share a key."""
    parent, held = list(range(len(keys))), [set(own) for own in keys]

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = row = parent[parent[row]]
        return row

    for first, second in pairs[np.argsort(cost, kind="stable")].tolist():
        large, small = root(first), root(second)
        if large != small and held[large].isdisjoint(held[small]):
            if len(held[large]) < len(held[small]):
                large, small = small, large
            parent[small] = large
            held[large] |= held[small]
    return np.unique([root(row) for row in range(len(keys))], return_inverse=True)[1]
