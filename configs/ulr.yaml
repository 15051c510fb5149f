# The unified low-rank model (Shen and Wu 2012)
version: 2
method: ulr
implementation: lowrank.model
regions: {kind: mean-shift, count: 300, spatial_bandwidth: 1.5, remove_frame: false}
features: {color: median, steerable: magnitude, gabor_wavelength: 8}
priors:
  fusion: product
  weights: {location: 1, face: 1, color: 1}
  rescale: false
  read_at: center
  location_sigma: 0.27
decomposition: {model: robust-pca, transform: shipped, sparsity: 0.06, growth: null, tolerance: 0.02}
# A method reads only the sections that its preset lists. These keep their defaults.
finish: {}
train_transform: {}
train_prior: {}
