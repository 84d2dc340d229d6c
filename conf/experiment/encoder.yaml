# @package _global_
# For any skeleton: an encoder pretrained on ImageNet, whose weights are downloaded once.
defaults:
  - override /features: cnn

features:
  backbone: mobilenetv3_large_100.ra_in1k
  crop_size: 112
  schedule:
    batch_size: {gpu: 256}
