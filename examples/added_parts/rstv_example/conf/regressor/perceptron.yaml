name: perceptron
units: 256
loss: euclidean

schedule:
  epochs: 3
  min_epoch_steps: 250
  max_epoch_steps: 25000
  batch_size: 64
  optimizer: muon
  learning_rate: 0.004
  weight_decay: 0.1
