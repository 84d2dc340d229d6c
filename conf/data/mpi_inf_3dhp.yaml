name: mpi_inf_3dhp
root: ???  # the folder with S1 to S8, and mpi_inf_3dhp_test_set
subjects: null
actions: null
cameras: null  # of the training set, such as [0, 2]
stride: 1  # train on every nth labelled frame
