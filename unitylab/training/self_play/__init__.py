"""Learning against earlier versions of oneself."""
