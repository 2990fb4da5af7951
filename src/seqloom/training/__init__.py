"""The one trainer, and what it is given: an objective, an optimiser, a budget and a validator."""
