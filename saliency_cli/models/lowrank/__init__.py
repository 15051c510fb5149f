"""The low-rank methods: ULR (Shen and Wu 2012), and SMD (Peng et al. 2017) with a contour prior.

Start at `algorithm.py`. Throughout, N is the number of regions and D the number of features.
Matrices are (N, D), with one row per region: the transposes of those in the papers.
"""
