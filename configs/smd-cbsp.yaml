# SMD with the contour-based spatial prior (Bhandari and Ghimire)
version: 2
method: smd-cbsp
implementation: lowrank.model
regions: {pixels: 120000}
priors:
  fusion: sum
  weights: {location: 1, color: 1, background: 1}  # w1 = w2 = w3 = 1/3
  contour: {share: 0.5, sigma: 1.5, cone_weight: -0.6, orientations: 8, gamma: 0.5}  # m2 = 1/2
  color_sigma: 1.35
decomposition: {steerable_offset: 0.13, beta: 0.07, growth: null, tolerance: 0.05}
finish: {propagate: true}
# A method reads only the sections that its preset lists. These keep their defaults.
features: {}
train_transform: {}
train_prior: {}
