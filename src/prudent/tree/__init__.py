"""PUCT tree search."""
