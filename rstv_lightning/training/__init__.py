"""DataModules, LightningModules, the cache and the stages of a run."""
