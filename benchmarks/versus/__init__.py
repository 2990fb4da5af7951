"""The peers, and the races that `benchmarks/peers.py` runs against them."""
