"""Everything that gpatch prints: tables, JSON, errors and hints."""
