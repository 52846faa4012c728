"""From what is declared to symbols, derived types and the interfaces of procedures."""
