"""The interfaces of other libraries, over our readers and statistics."""
