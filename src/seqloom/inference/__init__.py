"""Running a network: prediction, scoring and evaluation, for users and for validation alike."""
