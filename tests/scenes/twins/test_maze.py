import numpy as np

import unitylab as ul
from unitylab.views.toolkit.pictures import to_image

RIGHT = 4


def test_only_the_last_step_of_the_shortest_way_pays():
    (episode,) = ul.rollout(ul.open("Maze"), "expert", episodes=1)
    assert episode.terms["goal"].tolist() == [0] * 15 + [10] and episode.terminated
    assert (episode.obs[0].sum(1) == 1).all() and len(set(episode.obs[0].argmax(1))) == 17


def test_walls_stop_the_agent_and_time_runs_out():
    (episode,) = ul.rollout(ul.open("Maze", agents=1), lambda decisions: [RIGHT], episodes=1)
    assert np.count_nonzero(np.diff(episode.obs[0].argmax(1))) == 4
    assert (len(episode), episode.interrupted, episode.total_reward) == (30, True, 0)


def test_a_random_walk_hardly_ever_arrives():
    assert np.count_nonzero(ul.rollout(ul.open("Maze", agents=1000), episodes=1000).returns) < 5


def test_the_picture_follows_the_agent_to_the_far_corner():
    (episode,) = ul.rollout(ul.open("Maze"), "expert", episodes=1)
    images = (np.asarray(to_image(episode.picture(step), 240), int) for step in (0, -1))
    start, end = (np.argwhere(image[..., 2] > image[..., 0] + 120).mean(0) for image in images)
    assert end[0] < start[0] - 60 and end[1] > start[1] + 120
