# The paper's STV+OF: those volumes, stabilised by coarse optical flow.
defaults:
  - cnn
  - _self_

name: flow
