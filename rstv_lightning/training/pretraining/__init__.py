"""Making the ready networks from rendered people and photographs; `docs/pretraining.md` is the guide."""
