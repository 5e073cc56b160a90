"""The numba decorators, intrinsics and array helpers that every kernel is written with."""
