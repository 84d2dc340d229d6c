name: hog3d
crop_size: 96            # pixels
levels: [16]             # the pyramid's grids; each divides the finest
temporal_cell: 4         # frames; divides the window
polyhedron: icosahedron  # 10 axes; dodecahedron has 6
signed: false            # true tells opposite gradients apart, in twice the bins
colour: true             # each voxel votes with its strongest channel, not its grey value
soft_cells: true         # a vote is shared between the nearest cells
local_contrast: true     # even out faint and strong edges
