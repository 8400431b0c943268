"""`make bench`: ldtool side by side with its peers. docs/speed.md has the method and the figures."""
