"""Style pypto: a graph of tile tasks, which a scheduler assigns to the cores."""
