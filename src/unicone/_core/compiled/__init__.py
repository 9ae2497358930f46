"""Everything that rests on Numba's internals or on raw LLVM."""
