"""Event files as TensorBoard reads them."""

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def events_in(folder):
    return EventAccumulator(str(folder), size_guidance={"scalars": 0, "histograms": 0}).Reload()


def scalars_in(folder):
    """Tag → step → value."""
    events = events_in(folder)
    found = {tag: events.Scalars(tag) for tag in events.Tags()["scalars"]}
    for tag, points in found.items():
        steps = [point.step for point in points]
        assert steps == sorted(set(steps)), f"{tag} would be drawn going back on itself"
    return {tag: {point.step: point.value for point in points} for tag, points in found.items()}
