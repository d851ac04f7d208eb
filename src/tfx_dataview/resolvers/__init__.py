"""The strategies that pick artifacts of earlier runs."""
