"""Raw values to token ids or rows of numbers, and back."""
