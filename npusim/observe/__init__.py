"""What is made from the engine's events: the values, the trace and the critical path."""
