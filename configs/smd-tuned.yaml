# smd with our own values, and the fast approximate solver
version: 2
method: smd-tuned
implementation: lowrank.model
regions: {count: 200, pixels: 120000, lightness_weight: 0.75, color_scale: 0.075, compactness: 7}
priors:
  fusion: product
  weights: {location: 1, color: 1, background: 1}
  color_sigma: 1.7
decomposition: {steerable_offset: 0.2, gabor_weight: 0.4, beta: 0.03}
finish:
  propagate: true
  background_level: 0.6
  foreground_weight: 10
  smoothness: 4
  otsu_factor: 1.3
# A method reads only the sections that its preset lists. These keep their defaults.
features: {}
train_transform: {}
train_prior: {}
