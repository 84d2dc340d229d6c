name: cnn
patch_size: 48     # pixels
width: 16          # channels of the first convolution
skip_coarse: true  # take one fine step alone while the tracker is locked on
max_frames: 24000  # longer training sets are thinned to this many frames
recolour: 1.0      # strength of random recolouring

fine:
  epochs: 14
  min_epoch_steps: 70
  max_epoch_steps: 600
  batch_size: {cpu: 64, gpu: 256}
  optimizer: muon
  learning_rate: {cpu: 0.006, gpu: 0.009}
  weight_decay: 0.2

coarse:  # starts from the trained fine network
  epochs: 3
  min_epoch_steps: 160
  max_epoch_steps: 600
  batch_size: {cpu: 64, gpu: 256}
  optimizer: muon
  learning_rate: {cpu: 0.006, gpu: 0.009}
  weight_decay: 0.1
