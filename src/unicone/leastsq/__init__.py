"""The one NNLS core.

Python code calls the solvers. Kernels in other folders build on the tableau, whose layout `tableau.py` gives:
they start a column with `load_column` and `begin`, move atoms in and out, and read the answer with `recover`.
Nothing else here is theirs to use.
"""

from unicone.leastsq.dictionary import Dictionary, padded
from unicone.leastsq.gram import nnls_gram
from unicone.leastsq.kernels.active_set import GRAM_FLOOR, NOISE, best_atom, drop_noise, optimize, settle
from unicone.leastsq.kernels.each_column import UNSOLVED
from unicone.leastsq.kernels.lifting import begin, load_column, recover
from unicone.leastsq.kernels.tableau import (
    DISTANCE,
    FIRST,
    GRADIENT,
    LEFT,
    NO_GRAM,
    OPEN,
    RECIPROCAL,
    RIGHT,
    SHRINK,
    SIZE,
    SOLUTION,
    TARGET,
    TRIAL,
    add_atom,
    back_substitute,
    copy_tableau,
    drop_atom,
    new_tableau,
    padded_width,
)
from unicone.leastsq.own_gram import (
    ANSWER,
    LENGTHS,
    PRODUCTS,
    RIDGE,
    GramSpace,
    OwnGrams,
    column_pairs,
    gram_pairs,
    new_gram_space,
    nnls_grams,
    solve_own_gram,
    weighted_grams,
)
from unicone.leastsq.projection import checked_problem, project_block, squares_outside
from unicone.leastsq.scaled import RowScaled, Shadow
from unicone.leastsq.solve import NNLSResult, nnls, nnls_lengths
from unicone.leastsq.vector import nnls_vector

__all__ = [  # noqa: RUF022 - grouped by use.
    # Solvers.
    "NNLSResult", "nnls", "nnls_gram", "nnls_grams", "nnls_lengths", "nnls_vector", "weighted_grams",
    # Preparing W and X.
    "Dictionary", "checked_problem", "padded", "project_block", "squares_outside", "RowScaled",
    "Shadow", "OwnGrams", "column_pairs", "gram_pairs", "UNSOLVED",
    # A tableau and its rows.
    "new_tableau", "copy_tableau", "padded_width", "NO_GRAM", "SIZE", "TARGET", "FIRST",
    "DISTANCE", "GRADIENT", "OPEN", "SHRINK", "LEFT", "RIGHT", "SOLUTION", "TRIAL", "RECIPROCAL",
    # Steps on it, and their tolerances.
    "load_column", "begin", "add_atom", "drop_atom", "best_atom", "back_substitute", "settle", "optimize",
    "drop_noise", "recover", "GRAM_FLOOR", "NOISE",
    # One column with a Gram matrix of its own.
    "GramSpace", "new_gram_space", "solve_own_gram", "PRODUCTS", "LENGTHS", "ANSWER", "RIDGE",
]  # fmt: skip
