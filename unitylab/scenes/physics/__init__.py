"""Movement, collisions and rays, for many agents at once."""
