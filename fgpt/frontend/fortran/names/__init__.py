"""Which entity a name stands for, from the text of declarations alone."""
