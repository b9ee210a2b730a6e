"""Vector functions: short programs on registers, which the V pipe runs as one instruction."""
