# Figure 7, US: the 53 features of uniform patches
version: 2
method: ulr
regions: {kind: grid, count: 150}
priors: {fusion: none}
decomposition: {transform: null}
