"""From files to program units and their statements: preprocessing, source forms, INCLUDE and parsing."""
