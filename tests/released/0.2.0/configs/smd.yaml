version: 1
method: smd
input:
  max_megapixels: 256
  hints: null
masks:
  level: 128
  pattern: '*'
regions:
  kind: slic
  count: 200
  pixels: 120000
  lightness_weight: 0.75
  color_scale: 0.075
  compactness: 7.0
  bandwidth: 22
  spatial_bandwidth: 1.5
  remove_frame: true
features:
  kind: filters
  color: scaled
  steerable: signed
  gabor_wavelength: 6
priors:
  fusion: product
  weights:
    location: 1.0
    color: 1.0
    background: 1.0
  rescale: true
  read_at: mean
  location_sigma: 0.25
  color_sigma: 1.7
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
  steerable_offset: 0.2
  gabor_weight: 0.4
  alpha: 1.1
  beta: 0.03
  tree_scales:
  - 300
  - 600
  - 2000
  sparsity: 0.1
  growth: 2.2
  tolerance: 0.04
finish:
  saturate: 0
  propagate: true
  background_level: 0.6
  foreground_weight: 10.0
  smoothness: 4.0
  otsu_factor: 1.3
  prior_share: 0
edges:
  follow: false
  contrast: 1
refiner:
  weights: shipped
extract:
  maps: null
  map_pattern: '*'
  rule: matte
  level: 0.5
  hard_edges: false
  background: null
  background_image: null
  shadow: false
  crop: false
  margin: 0.05
  fill: null
  aspect: null
  size: []
  objects: all
  show: cutout
  format: png
  quality: 92
  max_bytes: null
evaluate:
  datasets: {}
  measures: []
  map_patterns: []
  allow_missing: false
  baselines: true
  by_folder: false
  plots: true
  style: null
  grid: []
  grid_rows: 6
  latex_measures: []
  resamples: 1000
  seed: 0
  expect: null
  tolerance: 0.001
  only_worse: false
train_transform:
  objective: contrast
  shape: full
  gamma: 0.3
  step: 0.05
  steps: 400
  validation: 0.2
  seed: 0
train_prior:
  hidden: 48
  epochs: 4
  validation: 0.1
  seed: 0
train_refiner:
  from_scratch: false
  true_mattes: false
  composites: 0.67
  steps: 2000
  batch_size: 9
  learning_rate: 0.0005
  validation: 0.05
  seed: 0
