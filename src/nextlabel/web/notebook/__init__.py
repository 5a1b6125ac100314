"""The page inside a notebook, with the kernel in place of a server."""
