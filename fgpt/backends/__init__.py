"""From the IR to generated files."""
