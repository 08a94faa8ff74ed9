"""What is done with each batch: follow the constants, respond to an alarm, and review the form now and then."""

import numpy as np

from sggp._core import evaluation
from sggp._core.trees import pack
from sggp.search.modelling.sample import Array
from sggp.search.tracking.alarm import Alarm
from sggp.search.tracking.response import respond
from sggp.search.tracking.review import review
from sggp.search.tracking.state import Plan, Tracked, Turn
from sggp.search.tracking.step import DRIFTING, Step
from sggp.search.tracking.stream import Stretch, error_of

_VANISHED = 1e-6  # the share of its earlier size at which a constant may have taken its term out of the formula


def begun(batch: Stretch, plan: Plan) -> Tracked:
    rows, mean = batch.last(plan.most_rows), ("const", float(np.average(batch.y, weights=batch.weights)))
    error = max(error_of(rows.residuals(rows.predict(mean)), plan.loss), rows.floor)
    step = Step(Tracked(rows, mean, "", None, Alarm(error), mean), plan)
    review(step)
    return step.state


def learned(state: Tracked, batch: Stretch, predicted: Array, plan: Plan) -> tuple[Tracked, Turn | None]:
    """`predicted` is the state's formula on the batch."""
    step, residuals, undefined = Step(state, plan), batch.residuals(predicted), not np.isfinite(predicted).all()
    step.take(batch, residuals)
    if state.rival is not None:
        step.try_rival(state.rival, batch, residuals)
    if step.state.alarm.rings:
        respond(step)
    # While errors rise on a steady process, the window may hold two regimes.
    calm = step.state.alarm.quiet or step.state.correlation > DRIFTING
    if step.turn is None and (undefined or (calm and step.state.review_in <= 0)):
        review(step)
    return step.state, step.turn


def kept_exact(state: Tracked, batch: Stretch, squares: float, most_rows: int) -> tuple[Tracked, Turn | None] | None:
    """The short way, for an exact formula that fits the batch too, perhaps with other constants.

    `squares` is the weighted sum of its squared errors on the batch.
    """
    if state.follower is not None or state.alarm.total:
        return None
    floor = batch.floor
    if squares <= floor * batch.size:
        return state._replace(rows=state.rows.then(batch).last(most_rows), service=state.service + batch.size), None
    trees = pack([state.formula])
    before = np.abs(trees.nodes["value"])
    if not 0 < 3 * trees.nodes["fitted"].sum() < batch.size - 3:
        return None
    error = evaluation.fit_constants(trees, batch.data, iterations=30, tolerance=1e-4).mse[0] * batch.weights.mean()
    if not error <= floor or (np.abs(trees.nodes["value"]) < _VANISHED * before).any():
        return None
    formula, memory = trees.formula(0), state.remembering(state.formula)
    refitted = state._replace(rows=batch.last(most_rows), formula=formula, calm=formula, memory=memory, service=0)
    return refitted._replace(alarm=Alarm(floor)), Turn("refitted", state.formula, batch.size)
