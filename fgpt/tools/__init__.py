"""The commands beside `translate`. None imports another; what they share is in `fgpt.replay`."""
