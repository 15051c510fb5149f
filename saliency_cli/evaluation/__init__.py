"""Score the saliency maps of any tool against ground-truth masks. No module here imports a model.

`run` calls three independent steps: `pairing` matches files into `datasets`, `scoring` applies the
`metrics` to those and returns `results`, and `reports` writes the results. `statistics` averages
per-sample scores, `significance` tests their differences, and `provenance` records their inputs.
`expectations` compares the averages with a stored summary, and `changes` explains a deviation.
"""
