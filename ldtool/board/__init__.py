"""Board files: what a board is made of, and the reading and checking of its description."""
