"""Decoders: inputs of any length and a state in, features and the next state out."""
