channels: 0
hidden: [3000, 3000]
batch_norm: false
dropout: 0.2
loss: squared
schedule:
  epochs: 3
  min_epoch_steps: 100
  batch_size: 256
  optimizer: adam
  learning_rate: 0.001
  weight_decay: 0.0
