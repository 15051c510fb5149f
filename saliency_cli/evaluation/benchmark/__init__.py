"""Run methods on datasets, and evaluate their maps. docs/benchmark.md is the manual.

`run` is the whole sequence. `layouts` finds a dataset's files, `variants` expands the methods and
the sweep into rows, `maps` makes and pairs their maps, and `sweep_plot` draws score against value.
"""
