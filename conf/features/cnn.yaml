# @package _global_
defaults:
  - override /regressor: temporal

features:
  name: cnn
  backbone: small   # small, which needs no download; a timm model's name; or a folder that holds one
  pretrained: true  # false starts a timm model from scratch
  crop_size: 96     # pixels, a multiple of 16
  width: 64         # channels above the backbone
  both_ways: true   # also encode each crop's mirror image, and average: twice the work
  precision: auto   # for training: bf16-mixed where the hardware is fast at it, else 32-true

  shift: 0.02       # spread of the box's error in centre, in crop sides
  scale: 0.05       # ... in size, as a logarithm
  roll: 0.12        # ... in angle, radians
  recolour: 1.0     # strength of a random linear change of colours
  repaint: 0.7      # strength of a random map that changes each colour independently
  occlude: 0.3      # share of crops that are partly covered
  splice: 0.35      # share of crops whose upper body is from another frame

  schedule:
    epochs: {cpu: 4, gpu: 12}
    min_epoch_steps: 200
    max_epoch_steps: 25000
    batch_size: {cpu: 32, gpu: 512}
    optimizer: muon
    learning_rate: 0.004
    weight_decay: 0.1

volumes:
  copies: 1
