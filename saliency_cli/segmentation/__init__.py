"""Superpixels and color segments, for the low-rank methods, the rule `segments` and its metric."""
