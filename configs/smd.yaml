# Structured matrix decomposition (Peng et al. 2017)
version: 2
method: smd
implementation: lowrank.model
regions: {pixels: 120000}
priors:
  fusion: product
  weights: {location: 1, color: 1, background: 1}
  color_sigma: 1.35
decomposition: {steerable_offset: 0.13, beta: 0.07, growth: null, tolerance: 0.05}
finish: {propagate: true}
# A method reads only the sections that its preset lists. These keep their defaults.
features: {}
train_transform: {}
train_prior: {}
