"""What can be wrong with a kernel, found and put into words."""
