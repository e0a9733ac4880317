"""One agent in real time, played by a policy or by keyboard."""
