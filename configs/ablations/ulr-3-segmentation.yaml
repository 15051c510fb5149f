# Figure 7, Seg: mean-shift segments
version: 2
method: ulr
priors: {fusion: none}
decomposition: {transform: null}
