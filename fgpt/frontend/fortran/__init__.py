"""From Fortran's statements to the IR.

Each layer imports only those before it: syntax, names, types, declarations, calls, expressions, statements, program.
Where the language makes one ask a later one, it goes through `names.scopes.Resolver`.
"""
