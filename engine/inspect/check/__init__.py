"""`pixmill check`: what in a set would spoil a training run."""
