"""Many runs at once: comparing the model with silicon, and fitting its constants."""
