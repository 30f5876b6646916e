"""Who does a job's work."""
