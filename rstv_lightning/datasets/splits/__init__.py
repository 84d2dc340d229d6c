"""Which clips train, validate and test, where the data does not say."""
