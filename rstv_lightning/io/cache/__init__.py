"""Work kept on disk, named by a hash of the data, the settings and the code that went into it."""
