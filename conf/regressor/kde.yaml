defaults:
  - krr
  - _self_

name: kde
pose_features: 4000           # random features of a Gaussian kernel on the pose
pose_widths: [1.0, 3.0, 9.0]  # its gamma, times the median squared distance; the best on validation is kept
iterations: 12                # of the search for the pre-image
