# For evaluation: the data of the run that the model lies in.
name: trained
subjects: null
actions: null
cameras: null
