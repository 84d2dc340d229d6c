seed: 0
detector: null
trim: 0
data:
  subjects: null
  actions: null
  cameras: null
  stride: 1
  name: synthetic
  seed: 0
  bodies: 3
  views: 1
  frames: 30
test_data: null
motion:
  name: cnn
  patch_size: 24
  width: 4
  skip_coarse: true
  max_frames: 24000
  recolour: 1.0
  coarse:
    epochs: 3
    min_epoch_steps: 160
    max_epoch_steps: 600
    batch_size: 64
    optimizer: muon
    learning_rate: 0.006
    weight_decay: 0.1
  fine:
    epochs: 14
    min_epoch_steps: 70
    max_epoch_steps: 600
    batch_size: 64
    optimizer: muon
    learning_rate: 0.006
    weight_decay: 0.2
features:
  crop_size: 32
  levels:
  - 16
  soft_cells: true
  local_contrast: true
  name: hog3d
  temporal_cell: 4
  polyhedron: icosahedron
  signed: false
  colour: true
volumes:
  mode: cached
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
  name: dn
  channels: 32
  hidden:
  - 192
  - 192
  batch_norm: true
  dropout: 0.0
  loss: euclidean
  schedule:
    epochs: 3
    min_epoch_steps: 250
    max_epoch_steps: 25000
    batch_size: 64
    optimizer: muon
    learning_rate: 0.008
    weight_decay: 0.3
logger:
  name: wandb
  mode: offline
  project: rstv-lightning
trainer:
  accelerator: auto
  devices: 1
  num_nodes: 1
  precision: auto
  max_epochs: 1
  max_steps: -1
  limit_train_batches: 6
  limit_val_batches: null
  enable_progress_bar: true
window: 8
frame_rate: null
cache_dir: null
init: null
