"""A built-in kernel of npusim, and the modules that it uses."""
