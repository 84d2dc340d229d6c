# @package _global_
# The paper's values, with those in paper/ for the chosen features and regressor.
# docs/method.md lists what it leaves open.
motion:
  skip_coarse: false

volumes:
  copies: 1
  virtual_camera: false
  flips: false
  roll: 0.0
  gain: 0.0
  erase: 0.0
