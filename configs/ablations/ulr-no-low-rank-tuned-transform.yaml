# The stronger control for ulr: no low-rank part, and a transform that was fitted without one
version: 2
method: ulr
decomposition: {sparsity: 0.001, transform: shipped-tuned}
