"""The numba variants of the kernels: NumPy arrays in and out, one thread each, the GIL released."""
