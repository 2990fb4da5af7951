"""The library: `train`, `load` and `Model`. The command line calls the same functions."""
