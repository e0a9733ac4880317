"""The repair: changes to a reward, and choosing among them."""
