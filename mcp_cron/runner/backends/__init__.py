"""Where a runner's work comes from: a store that it opens, or a server."""
