# ulr with our own values: few large segments, and almost no low-rank part
version: 2
method: ulr-tuned
implementation: lowrank.model
regions: {kind: mean-shift, count: 150, spatial_bandwidth: 3, remove_frame: false}
features: {color: median, steerable: magnitude, gabor_wavelength: 8}
priors:
  fusion: product
  weights: {location: 1, face: 1, color: 1}
  rescale: false
  read_at: center
  location_sigma: 0.27
decomposition:
  model: robust-pca
  transform: shipped-tuned
  sparsity: 0.03
  growth: 1.2
  tolerance: 0.01
finish:
  saturate: 0.04
train_transform: {objective: contrast}
# A method reads only the sections that its preset lists. This keeps its defaults.
train_prior: {}
