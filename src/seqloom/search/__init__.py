"""Left-to-right search. It knows a model only by `start` and `step`, and keeps its books in NumPy."""
