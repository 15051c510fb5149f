version: 1
method: net-large
input:
  max_megapixels: 256
  hints: null
masks:
  level: 128
  pattern: '*'
edges:
  follow: false
  contrast: 1
network:
  weights: shipped
  backbone: null
  second_look: 0.08
  judge: true
  side: null
  white: brightest
  mean:
  - 0.485
  - 0.456
  - 0.406
  std:
  - 0.229
  - 0.224
  - 0.225
  activation: identity
  stretch: true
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
train_net:
  from_scratch: false
  teacher: 0
  unlabelled: null
  labeller: shipped
  generated: 0
  textures: null
  cutouts: null
  side: null
  epochs: 10
  batch_size: 16
  learning_rate: 0.0003
  validation: 0.05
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
