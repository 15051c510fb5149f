"""All code that reads an earlier version of a stored format. Only the loaders import it."""
