# @package _global_
# Every value that Tekin et al. publish. docs/method.md lists what they leave open.
window: 24

motion:
  skip_coarse: false

features:
  levels: [2, 4, 8]
  temporal_cell: 4

volumes:
  copies: 1
  virtual_camera: false
  flips: false
  roll: 0.0
  gain: 0.0
  erase: 0.0

regressor:
  channels: 0
  hidden: [3000, 3000]
  batch_norm: false
  dropout: 0.2
  loss: squared
  schedule:
    epochs: 3
    min_epoch_steps: 100
    batch_size: 256
    optimizer: adam
    learning_rate: 0.001
    weight_decay: 0.0
