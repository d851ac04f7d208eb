"""The file formats that hold records. None knows what a record means."""
