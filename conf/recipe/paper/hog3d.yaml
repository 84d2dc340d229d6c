levels: [2, 4, 8]
temporal_cell: 4
