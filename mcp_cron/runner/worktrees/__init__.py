"""The git worktrees of the profiles that have `worktree = true`."""
