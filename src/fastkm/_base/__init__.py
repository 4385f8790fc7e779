"""What every layer uses, and what knows nothing of the engine."""
