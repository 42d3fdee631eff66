"""Self-play. Only `network` and `learner` import PyTorch, and only once they are needed."""
