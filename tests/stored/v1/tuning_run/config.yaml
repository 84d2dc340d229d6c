seed: 0
detector: null
trim: 0
logger:
  name: csv
trainer:
  accelerator: auto
  devices: 1
  num_nodes: 1
  precision: auto
  max_epochs: null
  max_steps: -1
  limit_train_batches: null
  limit_val_batches: null
  enable_progress_bar: true
tuned_for: auto
on_gpu: {}
compile: auto
cache_dir: null
init: ready-fast
data:
  subjects: null
  actions: null
  cameras: null
  stride: 1
  name: synthetic
  seed: 0
  bodies: 6
  views: 3
  frames: 50
test_data: null
motion:
  name: ready
features:
  name: ready
  crop_size: 160
  deepest: heads
  min_crops: 600
  crop_rate: 15.0
  max_crops: 4000
  roll: 0.3
  recolour: 0.3
  anchor: 0.5
  heads:
    epochs: 3
    min_epoch_steps: 200
    max_epoch_steps: 400
    batch_size: 16
    optimizer: adam
    learning_rate: 0.0006
    weight_decay: 0.0
  layers:
    epochs: 1
    min_epoch_steps: 80
    max_epoch_steps: 400
    batch_size: 8
    optimizer: adam
    learning_rate: 0.0001
    weight_decay: 0.0
volumes:
  mode: auto
  copies: 2
  virtual_camera: true
  flips: true
  shift: 0.012
  scale: 0.035
  roll: 0.07
  recolour: 1.0
  gain: 0.7
  erase: 0.15
regressor:
  name: mapping
  centres: 1000
  noises:
  - 30.0
  - 100.0
  - 300.0
  widths:
  - 150.0
  - 300.0
  ridges:
  - 0.3
  - 3.0
  - 30.0
  max_seconds: 240.0
window: 1
frame_rate: null
validation:
  hold_out: auto
  window: null
  frame_rate: null
leave_out: null
baseline_frames: 3000
