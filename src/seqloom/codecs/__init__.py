"""Raw values to token ids and back."""
