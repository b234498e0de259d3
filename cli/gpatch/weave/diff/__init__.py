"""The text of patch files.

The reader is gpatch's own. Receipts and bundles must be read with the standard library alone,
and unidiff takes longer to parse a large series than gpatch takes to apply it.
"""
