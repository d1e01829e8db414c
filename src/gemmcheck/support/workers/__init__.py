"""Worker processes. They hold the state that Inductor needs changed, and they contain crashes and hangs."""
