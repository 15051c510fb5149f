version: 1
method: net-large
input:
  max_megapixels: 256
masks:
  level: 128
  pattern: '*'
edges:
  follow: false
  contrast: 1
network:
  weights: shipped
  backbone: null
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
train_net:
  from_scratch: false
  teacher: 0
  side: null
  epochs: 10
  batch_size: 16
  optimiser: adamw
  precision: float32
  learning_rate: 0.0003
  validation: 0.05
  seed: 0
