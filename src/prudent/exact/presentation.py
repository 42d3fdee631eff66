"""How a solution is read: as a frame, a file, a picture, or in a terminal or notebook."""


class Presentation:
    """The part of `Solution` that shows it."""
