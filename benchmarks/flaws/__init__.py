"""Small games with flawed rewards, each beside a sound twin, for judging the audit and the repair."""
