"""Live Unity players: builds that we launch, and the Editor."""
