# The paper's STV: crops are cut at each frame's detection, and not aligned.
defaults:
  - cnn
  - _self_

name: none
