from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch

from sidewalkmapper.datasets.scene import Scene
from sidewalkmapper.policy.base import Policy
from sidewalkmapper.policy.config import PolicyConfig
from sidewalkmapper.tracing.canvas import FAR_M, DistanceRasters
from sidewalkmapper.tracing.rollout import Choice, Rollout
from sidewalkmapper.tracing.rollout_settings import RolloutSettings
from sidewalkmapper.tracing.tracer import load_tracer
from sidewalkmapper.tracing.walk import walk
from sidewalkmapper.training.teacher import Teacher
from tests.support.town import f1, lines

VALID = np.ones((400, 400), bool)


class Scripted(Policy):
    """A policy whose logits are a function of the place alone."""

    probes_m = np.zeros((1, 2))

    def __init__(self, logits_at=None):
        super().__init__(PolicyConfig())
        self.logits_at = logits_at

    def see(self, rgb, valid):
        return None

    def act(self, view, states):
        logits = torch.full((len(states.xy), 361), -30.0)
        for row, xy in enumerate(states.xy):
            for action, logit in self.logits_at(*xy).items():
                logits[row, action] = logit
        return logits


def taught(paths, seeds, valid=VALID, **settings):
    teacher = Teacher(Scene("", np.zeros((*valid.shape, 3), np.uint8), valid, 0.25, paths), 8.5)
    rollout = Rollout(
        Scripted(), valid[None], [(0, np.array(seeds, float))], RolloutSettings(**settings)
    )
    for walkers in rollout.batches():
        for walker in walkers:
            if not walker.is_stale:
                rollout.move(
                    walker,
                    Choice([np.subtract(end, walker.point) for end in teacher.targets(walker)]),
                )
    return rollout.episodes[0].canvas.graph()


def test_walker_closes_a_loop_round_a_block():
    graph = taught(lines([(20, 20), (80, 20), (80, 70), (20, 70), (20, 20)]), [(33, 20)])
    assert (graph.degree == 2).all()
    assert graph.length_m == pytest.approx(220, abs=4)


def test_the_teacher_retraces_a_whole_town_from_one_seed(town):
    paths = town.scene.paths
    largest = paths.keep(
        paths.component[paths.segments[:, 0]] == np.bincount(paths.component).argmax()
    )
    graph = taught(largest, largest.middles[:1], town.scene.valid)
    assert f1(graph, largest) > 0.98
    assert graph.length_m == pytest.approx(largest.length_m, rel=0.05)


def test_seeds_are_tried_until_none_is_uncovered():
    graph = taught(
        lines([(10, 10), (90, 10)], [(10, 20), (90, 20)]), [(12, 10), (50, 10), (13, 20)]
    )
    assert graph.length_m == pytest.approx(160, abs=5)


def test_nodata_is_never_walked_on():
    valid = VALID.copy()
    valid[:, 200:203] = False
    graph = taught(lines([(10, 50), (90, 50)]), [(12, 50), (50.3, 50)], valid)
    assert 49.8 < graph.xy[:, 0].max() < 50


def test_a_step_that_crosses_a_path_joins_it():
    east, south = 0 * 10 + 9, 9 * 10 + 9
    policy = Scripted(
        lambda x, y: (
            {east: 5} if y == 50 and x < 60 else {south: 5} if x == 35 and y < 49 else {360: 5}
        )
    )
    graph = walk(
        policy,
        None,
        VALID,
        [np.array([[10.0, 50], [35, 25]])],
        RolloutSettings(walkers=1, blend_bins=False),
    )
    assert graph.xy[graph.degree == 3] == pytest.approx(np.array([[35, 50]]))


@pytest.mark.parametrize(
    ("settings", "degree"),
    [({"top_k": 1}, 1), ({"top_k": 3}, 3), ({"top_k": 3, "expansions": 2}, 2)],
)
def test_backoff_takes_the_next_move_within_the_budget(settings, degree):
    policy = Scripted(lambda x, y: {5: 3.0, 125: 2.5, 245: 2.0} if (x, y) == (50, 50) else {360: 5})
    assert (
        len(
            walk(
                policy, None, VALID, [np.array([[50.0, 50]])], RolloutSettings(**settings)
            ).segments
        )
        == degree
    )


@pytest.mark.parametrize(("second", "asked"), [(-30.0, 1), (2.0, 3)])
def test_a_node_is_asked_again_only_if_it_has_another_way_on(second, asked):
    places = []

    def logits(*place):
        places.append(place)
        return {(44.5, 50): {5: 3.0}, (50, 50): {5: 3.0, 95: second}}.get(place, {360: 5})

    rules = RolloutSettings(blend_bins=False)
    walk(Scripted(logits), None, VALID, [np.array([[44.5, 50]])], rules)
    assert places.count((50, 50)) == asked


@pytest.mark.parametrize("seed", range(5))
def test_the_canvas_gives_the_distance_to_its_lines(seed):
    rng, canvas = np.random.default_rng(seed), DistanceRasters(1, 30, 30)
    ends, places = rng.uniform(0, 30, (6, 2, 2)), rng.uniform(0, 30, (500, 2))
    for start, end in ends.tolist():
        canvas.draw(0, start, end)
    true_m = shapely.distance(shapely.points(places), shapely.MultiLineString(list(ends)))
    off_m = canvas.read(np.zeros(500, int), places, np.zeros(2)) - np.minimum(true_m, FAR_M)
    assert np.abs(off_m).max() < 0.71
    assert abs(off_m.mean()) < 0.08


def test_a_restart_sees_the_image_another_way_round_and_keeps_what_only_it_shows(town):
    scene = town.scene.at(0.3125)
    tracer = load_tracer("fast", RolloutSettings(restarts=2))
    see = tracer.scout.see

    def half_blind(rgb, valid, looks, roads):
        view = see(rgb, valid, looks, roads)
        view.heat[0].chunk(2)[looks[0]].zero_()
        return view

    tracer.scout.see = half_blind
    once = replace(tracer, settings=RolloutSettings())
    assert f1(once.trace(scene.rgb, scene.valid), scene.paths) < 0.8
    assert f1(tracer.trace(scene.rgb, scene.valid), scene.paths) > 0.9


def test_the_most_decisive_restart_is_kept():
    policy = Scripted(
        lambda x, y: (
            {9: 1.0, 360: 0.0} if x == 10 else {9: 9.0, 360: 0.0} if x == 60 else {360: 5, 0: 0}
        )
    )
    graph = walk(
        policy, None, VALID, [np.array([[10.0, 50]]), np.array([[60.0, 50]])], RolloutSettings()
    )
    assert graph.xy[:, 0].min() == 60


@pytest.mark.parametrize("seed", range(5))
def test_random_walks_end_stay_on_the_image_and_draw_no_line_twice(seed):
    rng = np.random.default_rng(seed)
    policy = Scripted(lambda x, y: dict.fromkeys(rng.integers(360, size=3).tolist(), 1.0))
    graph = walk(policy, None, VALID[:160, :160], [np.array([[20.0, 20]])], RolloutSettings())
    assert len(graph.segments) > 10
    assert ((graph.xy >= 0) & (graph.xy <= 40)).all()
    assert shapely.union_all(graph.lines).length == pytest.approx(graph.length_m, rel=0.01)


def test_a_seed_is_asked_again_however_sure_its_first_move_was():
    starts = [(0, np.array([[50.0, 50.0]]))]
    rollout = Rollout(Scripted(), VALID[None], starts, RolloutSettings(walkers=1))
    asked = []
    for (walker,) in rollout.batches():
        asked.append(walker.point[0])
        is_new = asked.count(walker.point[0]) == 1 and walker.point[0] < 60
        rollout.move(walker, Choice([(8, 0)] * is_new, is_last=True))
    assert asked == [50, 58, 66, 50]
