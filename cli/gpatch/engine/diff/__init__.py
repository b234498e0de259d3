"""Reading and writing patch files.

The parser is gpatch's own. Receipts and bundles must be read with the standard library alone,
and unidiff would make a large series a third slower to apply.
"""
