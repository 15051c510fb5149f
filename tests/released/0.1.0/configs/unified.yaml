version: 1
method: unified
input:
  max_megapixels: 256
masks:
  level: 128
  pattern: '*'
regions:
  kind: slic
  count: 250
  compactness: 20
  bandwidth: 22
  remove_frame: true
features:
  kind: filters
  color: scaled
  steerable: signed
  gabor_wavelength: 6
priors:
  fusion: learned
  weights:
    location: 1.0
    color: 1.0
    background: 1.0
    contour: 1.0
  read_at: mean
  location_sigma: 0.25
  color_sigma: 1.2
  color_file: shipped
  face_sigma: 0.25
  face_floor: 0.5
  contour:
    share: 0
    sigma: 1.5
    cone_weight: -0.6
    orientations: 8
    gamma: 0.5
    threshold: 0.3
  learned_file: shipped
  maps: null
  map_pattern: '*'
decomposition:
  model: structured
  transform: null
  alpha: 1.1
  beta: 0.07
  tree_scales:
  - 300
  - 600
  - 2000
  sparsity: 0.1
  growth: 3.0
  tolerance: 0.05
finish:
  saturate: 0
  propagate: true
  prior_share: 0.65
edges:
  follow: true
  contrast: 2.5
extract:
  maps: null
  map_pattern: '*'
  rule: matte
  level: 0.5
  hard_edges: false
  background: null
  background_image: null
  crop: false
  margin: 0.05
  aspect: null
  objects: all
  show: cutout
  format: png
  quality: 92
evaluate:
  datasets: {}
  measures: []
  map_patterns: []
  allow_missing: false
  baselines: true
  by_folder: false
  plots: true
  resamples: 1000
  seed: 0
  expect: null
  tolerance: 0.001
train_transform:
  objective: contrast
  shape: diagonal
  gamma: 0.3
  step: 0.1
  steps: 22
  validation: 0.2
  seed: 0
train_prior:
  hidden: 48
  epochs: 4
  validation: 0.1
  seed: 0
