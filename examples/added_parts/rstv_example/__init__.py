"""An example of a package that adds parts to rstv-lightning."""
