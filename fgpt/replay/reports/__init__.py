"""A report as text, JUnit XML, JSON and HTML."""
