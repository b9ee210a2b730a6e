"""The checks that find what is wrong with a kernel, and their messages."""
