# @package _global_
# Eight times the steps of the ready models, whose errors were still falling. It has not been run to its end.
steps: 124800
epoch_steps: 2400
batch_size: 608
pool: 256
validation_pictures: 2048
calm_share: 0.1

# So many steps would learn a few photographs by heart, so more of each batch is rendered.
large:
  photographed: 0.3
  learning_rate: 0.001
small:
  photographed: 0.16
