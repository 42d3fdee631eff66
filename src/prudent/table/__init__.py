"""The enumerated form of a model."""
