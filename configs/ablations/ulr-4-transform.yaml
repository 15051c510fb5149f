# Figure 7, Learn: with the learned transform
version: 2
method: ulr
priors: {fusion: none}
