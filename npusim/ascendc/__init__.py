"""The front end for Ascend C: it builds the user's C++ against our own headers, and runs it in a child process."""
