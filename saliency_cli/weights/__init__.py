"""The bundled weights, and the code that locates, checks and opens weights files."""
