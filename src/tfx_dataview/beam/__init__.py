"""Our Beam transforms over files of records. They know nothing of TFX."""
