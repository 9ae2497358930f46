"""Where mixing ends and the variation of the materials begins, among directions that noise cannot explain.

Abundances are never negative, so the samples fill a lopsided shape. Along a direction of mixing they are
skewed, or follow from the products of their stronger coordinates. Variation is as likely to either side.
"""

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.sampling import sample_columns

#: So many directions are looked at, in so many samples.
DIRECTIONS, _SAMPLES = 14, 3000
# Two directions in a row are variation if they are this much less lopsided than those before.
_DROP = 3.0


def mixing_directions(Y: Floats, noise_energy: float) -> int | None:
    """How many of the singular coordinates Y come from mixing, or None if no variation shows after them."""
    Y = Y[:DIRECTIONS]
    energies = np.square(Y).sum(axis=1) + 1e-300
    Z = sample_columns(Y, _SAMPLES)
    Z = Z / np.sqrt(np.square(Z).mean(axis=1, keepdims=True) + 1e-300)
    # Brightness is divided out. Dark samples then count for less, since their noise grows.
    weights = Z[0].clip(0, 1)
    Z, n = Z[1:] / np.maximum(Z[0], 0.1), Z.shape[1]
    Z = (Z - Z.mean(axis=1, keepdims=True)) * weights
    Z /= Z.std(axis=1, keepdims=True) + 1e-300
    terms = np.vstack([np.ones(n), *(np.vstack([Z[i], Z[i] * Z[: i + 1]]) for i in range(len(Z)))])
    gram, marks = terms @ terms.T / n, []
    for i in range(len(Z)):
        before = 1 + i * (i + 3) // 2
        if 2 * before > n:
            break
        explained = gram[before, :before] @ np.linalg.solve(
            gram[:before, :before] + 1e-9 * np.eye(before), gram[:before, before]
        )
        mark = (explained - before / n) / (1 - before / n) + np.mean(Z[i] ** 3) ** 2 / 6
        # Noise dilutes the mark, and a finite sample blurs it.
        signal = max(1 - noise_energy / energies[i + 1], 1e-3) ** 2
        marks.append((mark / signal, (mark + 2 * np.sqrt(2 * before) / n) / signal))
    best, count = 0.0, None
    for i in range(2, len(marks) - 1):
        usual, after = np.median([mark for mark, _ in marks[:i]]), max(marks[i][1], marks[i + 1][1])
        if _DROP * after < usual and marks[i - 1][0] > best * after:
            best, count = marks[i - 1][0] / after, i + 1
    return count
