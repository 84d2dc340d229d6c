name: dn
channels: 32        # width of the convolutions over the finest grid; 0 is the paper's dense network
hidden: [192, 192]  # dense layers
batch_norm: true
dropout: 0.0
loss: euclidean     # or squared

schedule:
  epochs: {cpu: 3, gpu: 6}
  min_epoch_steps: 250
  max_epoch_steps: 25000
  batch_size: {cpu: 64, gpu: 256}
  optimizer: muon   # or adam
  learning_rate: {cpu: 0.008, gpu: 0.014}
  weight_decay: 0.3
