"""Working decoder, Transform and Trainer modules, made to be copied."""
