"""The edits that commands make to a series: starting it, and changing its fixes and releases."""
