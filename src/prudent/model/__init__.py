"""A user's simulator, and the engine that runs it compiled or interpreted."""
