# SMD guided by a learned prior: the best with no network
version: 2
method: unified
implementation: lowrank.model
priors:
  fusion: learned
  weights: {location: 1, color: 1, background: 1, contour: 1}  # The inputs of the learned fusion.
decomposition: {growth: 3, tolerance: 0.05}
finish: {propagate: true, prior_share: 0.65}
edges: {follow: true, contrast: 2.5}
# A method reads only the sections that its preset lists. These keep their defaults.
regions: {}
features: {}
train_transform: {}
train_prior: {}
