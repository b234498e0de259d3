"""What the commands share: dispatch, options, the session, and flows that several of them run."""
