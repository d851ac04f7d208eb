"""Show a statistics proto as a terminal table or an HTML page."""
