"""A desktop program on Linux: read through its accessibility tree, and worked by mouse and keys."""
