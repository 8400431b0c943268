"""A sparse firmware image, and the file formats that hold one."""
