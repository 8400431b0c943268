"""Reports on a link, and on the files that it makes."""
