"""What a front end hands to the engine: ops, recordings and their source lines. Nothing here reads Python frames."""
