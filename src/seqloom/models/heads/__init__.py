"""Heads: features in, a distribution over the next output out."""
