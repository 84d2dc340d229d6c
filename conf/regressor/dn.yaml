name: dn
channels: 32        # width of the convolutions over the finest grid; 0 is the paper's dense network
hidden: [192, 192]  # dense layers
batch_norm: true
dropout: 0.0
loss: euclidean     # or squared

schedule:
  epochs: 3
  min_epoch_steps: 250
  max_epoch_steps: 25000
  batch_size: 64
  optimizer: muon   # or adam
  learning_rate: 0.008
  weight_decay: 0.3
