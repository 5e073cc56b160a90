"""Where a single job, a replica and a retraining each keep their state."""
