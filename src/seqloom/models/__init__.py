"""The parts that models are made of, each written once on top of `kernels`.

Tensors of tokens are packed, [N, D], and a `Layout` says which rows make up each sequence.
"""
