seed: 0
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
  gradient_clip_val: 3.0
tuned_for: auto
on_gpu:
  epoch_steps: 600
compile: auto
cache_dir: null
init: ready-fast
assets: assets
photographs: true
pretrained: true
networks:
- detector
steps: 8
epoch_steps: 100
batch_size: 4
pool: 2
validation_pictures: 16
calm: 0.65
calm_share: 0.22
large:
  step_share: 1.0
  batch_share: 0.54
  photographed: 0.39
  empty: 0.1
  learning_rate: 0.0015
  weight_decay: 0.05
small:
  step_share: 1.0
  batch_share: 1.0
  photographed: 0.21
  empty: 0.053
  learning_rate: 0.0023
  weight_decay: 0.05
detector:
  step_share: 0.26
  batch_share: 0.263
  photographed: 0.65
  empty: 0.0
  learning_rate: 0.0023
  weight_decay: 0.05
