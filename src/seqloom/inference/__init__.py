"""Running a network on text: prediction, scoring and evaluation, for users and for validation alike."""
