"""What the tools share: snapshots of calls, drivers that repeat them, and the comparison of their results."""
