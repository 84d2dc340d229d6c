"""The DataModules, and the augmentation that they apply on the training device."""
