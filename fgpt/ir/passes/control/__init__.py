"""Rewrites of control flow and of constructs: GOTO, EXIT, SELECT CASE, FORALL, BLOCK and ASSOCIATE."""
