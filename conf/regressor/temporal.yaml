name: temporal
hidden: []         # dense layers in the correction of the filtered pose; without any it is linear
max_frames: 16000  # longer training sets are thinned to about this many frames
noise: 0.1         # jitter added to the encoder's estimates, over their expected error
velocity: 4.0      # weight of the velocity error in the loss
floor: true        # with a calibration, take the body's size from where the feet meet the floor

schedule:
  epochs: 4
  min_epoch_steps: 200
  max_epoch_steps: 5000
  batch_size: 64
  optimizer: adam
  learning_rate: 0.01
  weight_decay: 0.1
