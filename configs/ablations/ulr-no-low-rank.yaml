# The control for ulr: so small a lambda that the optimal low-rank part is zero
version: 2
method: ulr
decomposition: {sparsity: 0.001}
