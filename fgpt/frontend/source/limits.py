"""How much input is accepted. Each is well above what real code has; docs/sources.md lists them."""

COLUMNS = 10_000  # of fixed form
CONSTRUCTS = 200  # inside one another
DATA_ELEMENTS = 2**22  # of one variable that DATA sets element by element
FILE_BYTES = 64 * 2**20  # of one file, and of one file with everything it includes
INCLUDE_DEPTH = 64
INCLUDES = 10_000  # made by one file, directly or not
MACRO_DEPTH = 200
MACRO_GROWTH = 2**18  # characters that macros may produce on one line
MACRO_TOTAL = 2**23  # and in one file
NESTING = 1000  # of brackets and operators in one expression
STATEMENT = 2**22  # characters
