"""Train the color prior, the feature transform and the learned prior."""
