from collections import defaultdict
from collections.abc import Mapping
from enum import Enum

from unitylab.wire import channels
from unitylab.wire.side_channels import IncomingMessage, SideChannel

__all__ = ["EnvironmentStats", "StatList", "StatsAggregationMethod", "StatsSideChannel"]


class StatsAggregationMethod(Enum):
    AVERAGE = 0
    MOST_RECENT = 1
    SUM = 2
    HISTOGRAM = 3


StatList = list[tuple[float, StatsAggregationMethod]]
EnvironmentStats = Mapping[str, StatList]


class StatsSideChannel(SideChannel):
    """Collects what the game gives its `StatsRecorder`."""

    def __init__(self) -> None:
        super().__init__(channels.STATS)
        self.stats: defaultdict[str, StatList] = defaultdict(list)

    def on_message_received(self, msg: IncomingMessage) -> None:
        name, value, aggregation = channels.read_stat(msg.get_raw_bytes())
        self.stats[name].append((value, StatsAggregationMethod(aggregation.value)))

    def get_and_reset_stats(self) -> EnvironmentStats:
        stats, self.stats = self.stats, defaultdict(list)
        return stats
