"""Scores for outputs against references. Their libraries are imported when used, so that predicting starts sooner."""
