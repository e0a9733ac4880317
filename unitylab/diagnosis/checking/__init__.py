"""`ul.check`: the mistakes that keep a game from being learned, whatever its reward means."""
