"""What runs inside a test's interpreter, where this directory is copied as `gpatch_inside`.

That may be an older Python with no gpatch, so these modules import only one another.
"""
