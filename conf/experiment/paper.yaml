# @package _global_
# Every value that Tekin et al. publish. docs/method.md lists what they leave open.
defaults:
  - optional /paper/features@features: ${features}
  - optional /paper/regressor@regressor: ${regressor}
  - _self_

motion:
  skip_coarse: false

volumes:
  copies: 1
  virtual_camera: false
  flips: false
  roll: 0.0
  gain: 0.0
  erase: 0.0
