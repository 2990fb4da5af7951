"""The few hot operations. Each module holds a plain PyTorch reference and picks a faster variant if it can.

Shapes, here and in `models`: B batch, S source length, T target length, N rows (all tokens of a batch,
without padding), D width, V vocabulary, K beam. In a mask, True is real.
"""
