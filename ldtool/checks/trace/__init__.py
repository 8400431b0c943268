"""Following code with whatever values the image alone decides."""
