"""Element types, tile views and instructions: operands, cost, and effect on bytes."""
