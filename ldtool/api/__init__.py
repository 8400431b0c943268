"""ldtool as a library."""
