# @package _global_
# Fine-tuning a ready model, which init=ready and init=ready-fast choose.
defaults:
  - override /motion: ready
  - override /regressor: mapping

init: ready
window: 1

features:
  name: ready
  crop_size: 160
  deepest: layers  # the last of regression, heads and layers that is tried; validation keeps the best
  min_crops: 600   # augmented crops whose features are cached, at 300 kB each
  crop_rate: 15    # ... and so many more for each second of training video
  max_crops: 4000
  roll: 0.3        # spread of their angle, radians
  recolour: 0.3    # strength of a random linear change of their colours
  anchor: 0.5      # weight of keeping the network's first answers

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
