# Figure 7, SC: sparse codes of 8 x 8 patches (Yan et al. 2010)
version: 2
method: ulr
regions: {kind: grid, count: 768}
features: {kind: sparse-codes}
priors: {fusion: none}
decomposition: {transform: null, sparsity: 0.03}
