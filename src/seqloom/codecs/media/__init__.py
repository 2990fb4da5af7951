"""Pictures, video, sound and pen strokes to rows of numbers, and back."""
