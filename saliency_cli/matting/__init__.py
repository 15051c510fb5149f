"""Estimate an object's alpha and foreground colors from an image and its saliency map."""
