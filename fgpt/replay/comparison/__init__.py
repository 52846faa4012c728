"""Whether results agree, and what the reference itself leaves uncertain."""
