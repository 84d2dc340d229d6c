# @package _global_
window: 1

features:
  name: hog2d
  crop_size: 96         # pixels
  levels: [1, 2, 4, 8]  # the pyramid's grids; each divides the finest
  bins: 9               # unsigned orientations
  soft_cells: true      # a vote is shared between the nearest cells
  local_contrast: true  # even out faint and strong edges
