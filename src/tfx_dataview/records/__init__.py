"""Find files, detect compression, frame and check records, and turn Examples into Arrow."""
