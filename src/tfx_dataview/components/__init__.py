"""The TFX components and their specs."""
