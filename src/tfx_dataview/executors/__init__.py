"""What the components run. Pipelines store these class paths, so they never move."""
