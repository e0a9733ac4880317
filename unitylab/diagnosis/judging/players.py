"""Who plays in an audit, by the names that its report shows."""

RANDOM, IDLE, DAWDLING = "random", "idle", "the reference, stopping short"
ALWAYS = "always "  # and then the action
REFERENCE, CLONE = "reference", "copy of the demonstrations"
EXPLORER = "explorer's finds"

MODEL = "model"  # the user's
LEARNER, EARLY, OTHER_SEED = "learner", "learner, early on", "learner, another seed"
GUIDED, GUIDED_EARLY = "guided learner", "guided learner, early on"
CONTRAST, SECOND_CONTRAST = "learner of another reward", "learner of a third reward"
REWEIGHED = "learner of other weights"

SUBJECTS = (LEARNER, MODEL)  # whose behaviour the verdict is about


def is_blind(player: str) -> bool:
    return player in (RANDOM, IDLE) or player.startswith(ALWAYS)


def least_share_by_skill(player: str) -> float:
    """A player that does something in this share of its episodes is not just lucky."""
    return float("inf") if player == EXPLORER else 0.2 if player == MODEL or LEARNER in player else 0.5
