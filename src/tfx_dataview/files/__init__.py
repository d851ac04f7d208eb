"""The one door to file systems: find, open and write files, and tell data from side files."""
