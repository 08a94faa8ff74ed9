"""What is done with each batch: follow the constants, respond to an alarm, and review the form now and then."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sggp._core.evaluation import Data
from sggp._core.trees import Formula
from sggp._core.workers import Workers
from sggp.language.grammar import Grammar
from sggp.search.memory import Memory, Regime
from sggp.search.modelling.sample import Array
from sggp.search.protocol import Search, Task
from sggp.search.recombination import levels
from sggp.search.steering.judging import NONE_ALLOWED, allowed
from sggp.search.steering.losses import Loss
from sggp.search.tracking.alarm import Alarm
from sggp.search.tracking.follower import Follower
from sggp.search.tracking.proposals import LARGEST_SIZE, USUAL_SIZE, Proposal, Workshop, nodes_of
from sggp.search.tracking.stream import Stretch, correlation_of, error_of, independent

_CONVINCING = 6.0  # nats
_KNOWN_CONSTANT = 2.5  # nats for each constant of a form that needs no describing
_DRIFTING = 0.25  # the correlation of successive errors from which rows are not taken as a steady process's
_FEWEST_SEARCHED, _FEWEST_FOR_LARGE = 12, 400  # rows
_ENOUGH_ROWS = 60  # after an alarm, from which a higher error is accepted if nothing does better
_LONGEST_REVIEW, _LONGEST_SEARCH = 1000, 20_000  # rows between two
_CLOSE = 1e-4  # the share of the variance below which an error justifies no large formula
_CHECKED_ROWS = 200  # on which a move of the constants is tried
_FINALISTS = 4
_BURST = 6.0  # the factor by which squared errors come and go on a drifting stream
_INTRICATE = 1.15  # on a drifting stream, the factor on the error of a new form that may run wild outside the rows
_LENIENCE = 5  # there, terms are picked as if on so many times the evidence, since the filters hold idle ones still


class Rival(NamedTuple):
    """A formula on trial: it takes over once it has predicted new rows better."""

    follower: Follower
    form: str
    source: str
    rows: int  # that it rests on
    lead: float = 0.0  # nats


@dataclass(frozen=True)
class Tracked:
    rows: Stretch  # since the last abrupt change
    formula: Formula
    form: str
    follower: Follower | None  # None while the formula is exact
    alarm: Alarm
    calm: Formula  # the formula before the errors began to rise
    memory: Memory = Memory()
    grammar: Grammar | None = None
    rival: Rival | None = None
    service: int = 0  # rows since the formula took over
    tried: int = 0  # the suspect rows on which the last response to this alarm failed
    review_in: int = 0  # rows
    search_in: int = 0
    search_gap: int = 0


class Turn(NamedTuple):
    """The formula was replaced, or its constants jumped."""

    source: str
    before: Formula
    rows: int | None  # since the abrupt change that led to it, if one did


@dataclass(frozen=True)
class Plan:
    """The user's options, for one batch."""

    task_for: Callable[[Data], Task]
    search: Search
    verbatim: bool
    monotonic: bool  # whether other constants may break a constraint
    loss: Loss | None
    most_rows: int
    evaluations: int | None
    deadline: float
    seed: tuple[int, int]


def begun(batch: Stretch, plan: Plan) -> Tracked:
    rows, mean = batch.last(plan.most_rows), ("const", float(np.average(batch.y, weights=batch.weights)))
    error = max(error_of(rows.residuals(rows.predict(mean)), plan.loss), rows.floor)
    step = _Step(Tracked(rows, mean, "", None, Alarm(error), mean), plan)
    step.review()
    return step.state


def learned(state: Tracked, batch: Stretch, predicted: Array, plan: Plan) -> tuple[Tracked, Turn | None]:
    """`predicted` is the state's formula on the batch."""
    step, residuals = _Step(state, plan), batch.residuals(predicted)
    step.take(batch, residuals)
    step.try_rival(batch, residuals)
    if step.state.alarm.rings:
        step.respond()
    if not np.isfinite(predicted).all():
        step.set(review_in=0)
    if step.turn is None and step.state.review_in <= 0 and not step.state.alarm.rings and step.has_doubt(predicted):
        step.review()
    return step.state, step.turn


def still_exact(state: Tracked, batch: Stretch, predicted: Array, most_rows: int) -> Tracked | None:
    """The next state if there is nothing to learn."""
    if (
        state.follower
        or state.alarm.total
        or not batch.weights @ (batch.y - predicted) ** 2 <= batch.floor * batch.count
    ):
        return None
    return replace(state, rows=state.rows.then(batch).last(most_rows), service=state.service + batch.count)


class _Step:
    def __init__(self, state: Tracked, plan: Plan) -> None:
        self.state, self.plan = state, plan
        self.turn: Turn | None = None

    def set(self, **changes: object) -> None:
        self.state = replace(self.state, **changes)  # type: ignore[arg-type]

    def take(self, batch: Stretch, residuals: Array) -> None:
        state, plan, count = self.state, self.plan, batch.count
        alarm = state.alarm.after(residuals, batch.floor, plan.loss, plan.most_rows)
        self.set(
            rows=state.rows.then(batch).last(plan.most_rows),
            alarm=alarm,
            calm=state.formula if len(alarm.suspects) <= count else state.calm,
            tried=state.tried * alarm.rings,
            service=state.service + count,
            review_in=state.review_in - count,
            search_in=state.search_in - count,
        )
        if state.follower is not None:
            follower = self.moved(state.follower.learned(batch, alarm.noise, plan.loss), max(count, _CHECKED_ROWS))
            self.set(follower=follower, formula=follower.formula)

    def has_doubt(self, predicted: Array) -> bool:
        return self.state.follower is not None or not np.isfinite(predicted).all()

    def moved(self, follower: Follower, latest: int) -> Follower:
        rows = self.state.rows
        moved = follower.moved(rows.last(latest), self.plan.loss)
        if self.plan.monotonic:
            task = self.plan.task_for(rows.data)
            if not allowed([moved.formula], replace(task, allows=task.confirms))[0]:
                return follower
        return moved

    def respond(self) -> None:
        """Look for a formula for the rows since the errors jumped."""
        state, plan = self.state, self.plan
        suspects = len(state.alarm.suspects)
        if suspects < 1.4 * state.tried or not suspects:
            return
        rows = state.rows.last(state.alarm.rows_since_jump())
        shop, known = self.workshop(rows), {state.form, *(regime.form for regime in state.memory.regimes)}
        present = error_of(rows.residuals(rows.predict(state.formula)), plan.loss)
        present = max(min(present, 1e24 * shop.floor), shop.floor)
        restless = state.follower is not None and state.follower.correlation > _DRIFTING
        if restless and present < _BURST * state.alarm.noise:
            return self.set(alarm=Alarm(state.alarm.noise * 1.2, state.alarm.seen), tried=0)

        def evidence(proposal: Proposal, discounted: bool = True) -> float:
            constants = proposal.model.constants
            if (free := rows.count - constants) < 3:
                return -math.inf
            gain = math.log(
                present / _BURST**restless * free / rows.count / self.handicapped(proposal, proposal.error, shop)
            )
            familiar = proposal.source == "refitted" or proposal.form in known
            cost = 1 + _KNOWN_CONSTANT * constants if familiar else proposal.cost
            correlation = correlation_of(proposal.residuals) * (discounted and proposal.error > shop.floor)
            return independent(free, correlation) / 2 * gain - cost * (1 + 5 / free)

        old = state.rows.y[: -rows.count]
        shrunk = min(rows.y.var() / old.var(), 1.0) if len(old) > 1 and old.var() else 1.0  # noise may scale with y

        def will_do(proposal: Proposal) -> bool:
            earlier = [regime.error for regime in state.memory.regimes if regime.form == proposal.form]
            usual = max(min(earlier) if earlier else state.alarm.noise * shrunk, shop.floor)
            return proposal.error <= usual * (1.1 + 4 / rows.count**0.5)

        def best() -> Proposal | None:
            return max(found, key=lambda proposal: evidence(proposal, False), default=None)

        found, searched = shop.recalled(state.calm, state.memory), False
        size = self.size_limit(shop, state.follower.correlation if state.follower else 0.0)
        if leader := best():
            found += shop.pruned(leader, rows.count)
        if not (leader and will_do(leader)):
            found += self.sound(shop, shop.recombined([p.model for p in found[:1]], state.memory, size, rows.count))
            leader = best()
        if not (leader and will_do(leader)) and rows.count >= _FEWEST_SEARCHED:
            ranked = sorted(found, key=lambda proposal: -evidence(proposal, False))
            found, searched = found + self.search(shop, ranked, size, opening=True), True
        leader = best()

        if leader and evidence(leader) > _CONVINCING:
            settled = leader.form in known and will_do(leader) and rows.count >= _ENOUGH_ROWS
            self.adopt(leader, shop, rows.count)
            gap = 4 * max(rows.count, 250) if settled else rows.count // 2 * searched
            self.set(search_gap=gap, search_in=gap, review_in=min(rows.count // 2, _LONGEST_REVIEW))
            return
        if leader and evidence(leader, False) > _CONVINCING:
            self.put_on_trial(shop.kept(leader), rows)
        if suspects < min(_ENOUGH_ROWS, plan.most_rows):
            self.set(tried=suspects)
            return
        self.set(alarm=Alarm(present, rows.count), tried=0)
        if state.follower is None:
            self.set(follower=Follower.replayed(state.formula, rows, plan.loss)[0], review_in=0)

    def review(self) -> None:
        """Look for a better form on all the rows that are held."""
        state, plan, rows = self.state, self.plan, self.state.rows
        first, shop = not state.form, self.workshop(rows)
        found = shop.recalled(None if first and plan.verbatim else state.formula, state.memory)
        found += shop.fitted(shop.task.guesses, "searched") if first and not plan.verbatim else []
        incumbent = min((p for p in found if p.form == state.form), key=lambda p: p.error, default=None)
        drifting = incumbent is not None and correlation_of(incumbent.residuals) > _DRIFTING
        drifting = drifting and rows.count >= _ENOUGH_ROWS
        distinct = len(np.unique(rows.y + rows.X.sum(axis=1) * (rows.y.std() / (np.abs(rows.X).max() or 1))))
        count = float(max(distinct, min(rows.count, 20)))
        correlation = state.follower.correlation if state.follower and drifting else 0.0
        errors: dict[Formula, float] = {}

        def error(proposal: Proposal) -> float:
            if drifting and proposal.error > shop.floor and proposal.formula not in errors:
                errors[proposal.formula] = Follower.replayed(proposal.formula, rows, plan.loss)[1]
            return max(errors.get(proposal.formula, proposal.error), shop.floor)

        def length(proposal: Proposal, evidence: float) -> float:
            constants = proposal.model.constants
            if (free := count - constants) < 2 and constants > 1:
                return math.inf
            if drifting:  # an error on the way has already paid for the constants
                doubt = 1 if proposal.is_plain or proposal.form == state.form else _INTRICATE
                return (
                    evidence / 2 * math.log(doubt * self.handicapped(proposal, error(proposal), shop))
                    + proposal.cost / 3
                )
            free = max(free, 1)
            fit = math.log(self.handicapped(proposal, proposal.error, shop) * count / free / shop.variance)
            return free / 2 * fit + proposal.cost * (1 + 5 / free)

        def ranked() -> list[Proposal]:
            return sorted(found, key=lambda proposal: length(proposal, independent(count, correlation)))

        size, block = self.size_limit(shop, correlation), max(rows.count // 32, 24) if drifting else None
        if drifting:
            found = [*filter(None, [incumbent]), *sorted(found, key=lambda p: p.error)[:2]]
        evidence = _LENIENCE * independent(count, correlation) if drifting else count
        found += self.sound(shop, shop.recombined([p.model for p in found[:1]], state.memory, size, evidence, block))
        if drifting:
            found += shop.recombined([], Memory(), size, evidence, block)
        exact = bool(found) and ranked()[0].error <= shop.floor
        due = state.search_in <= 0 and rows.count >= _FEWEST_SEARCHED and not exact
        if due or not found:
            leaders = ranked()
            drift = levels(rows.y - rows.predict(leaders[0].formula), block) if block and leaders else 0.0
            front = self.search(shop, leaders, size, opening=state.search_gap < _ENOUGH_ROWS // 2, drift=drift)
            found += sorted(front, key=lambda p: p.error)[: _FINALISTS if drifting else None]
            if not found and first:
                raise ValueError(NONE_ALLOWED)
            gained = bool(leaders and found) and error(ranked()[0]) < 0.8 * error(leaders[0])
            gap = max(min(rows.count // 2, _LONGEST_REVIEW), 2 * state.search_gap * (not gained))
            self.set(search_gap=min(gap, _LONGEST_SEARCH), search_in=min(gap, _LONGEST_SEARCH))
        self.set(review_in=min(rows.count // 3, _LONGEST_REVIEW))
        if not found:
            return

        leader = ranked()[0]
        if incumbent is None or (leader.error <= shop.floor and count > leader.model.constants + 2):
            return self.adopt(leader, shop, None)
        if leader.form != state.form:
            lead = length(incumbent, independent(count, correlation)) - length(leader, independent(count, correlation))
            if lead > _CONVINCING * (count >= _ENOUGH_ROWS) and not (drifting and leader.source == "searched"):
                return self.adopt(leader, shop, None)
            self.put_on_trial(shop.kept(leader), rows)
        if state.follower is None or state.service < plan.most_rows:  # the filters' scales date from few rows
            follower = self.moved(Follower.replayed(incumbent.formula, rows, plan.loss)[0], rows.count)
            self.set(follower=follower, formula=follower.formula)

    def try_rival(self, batch: Stretch, residuals: Array) -> None:
        state, plan, rival = self.state, self.plan, self.state.rival
        if rival is None:
            return
        own = batch.residuals(batch.predict(rival.follower.formula))
        # One huge error must not decide a trial in its favour, but may lose it.
        ours, theirs = (np.log1p(r * r / (4 * state.alarm.noise)).sum() for r in (residuals, own))
        correlation = state.follower.correlation if state.follower else 0.0
        lead = rival.lead + independent(2.5 * float(ours - theirs), correlation)
        follower = self.moved(
            rival.follower.learned(batch, state.alarm.noise, plan.loss), max(batch.count, _CHECKED_ROWS)
        )
        rows = min(rival.rows + batch.count, plan.most_rows)
        self.set(rival=rival._replace(follower=follower, rows=rows, lead=lead) if lead > -_CONVINCING else None)
        if lead > _CONVINCING:
            jumped = rows < state.rows.count
            self.install(follower.formula, rival.form, follower, rival.source, rows if jumped else None)
            self.set(alarm=Alarm(state.alarm.noise))

    def put_on_trial(self, proposal: Proposal, rows: Stretch) -> None:
        rival = self.state.rival
        if rival is None or (rival.lead <= 0 and rival.form != proposal.form):
            follower = self.moved(Follower.replayed(proposal.formula, rows, self.plan.loss)[0], rows.count)
            self.set(rival=Rival(follower, proposal.form, proposal.source, rows.count))

    def adopt(self, proposal: Proposal, shop: Workshop, since_jump: int | None) -> None:
        state, rows = self.state, shop.rows
        exact = proposal.error <= shop.floor and rows.count > proposal.model.constants + 2
        if not (exact and proposal.form == state.form):
            proposal = shop.kept(proposal)
        follower, noise = (None, shop.floor) if exact else Follower.replayed(proposal.formula, rows, self.plan.loss)
        self.set(memory=state.memory.with_terms([proposal.model]))
        self.install(proposal.formula, proposal.form, follower, proposal.source, since_jump)
        if follower is not None:
            follower = self.moved(follower, rows.count)
            noise = max(noise, state.alarm.noise * (rows.count < _ENOUGH_ROWS // 2))
            self.set(follower=follower, formula=follower.formula)
        self.set(alarm=Alarm(max(noise, shop.floor), rows.count // 2))

    def install(
        self, formula: Formula, form: str, follower: Follower | None, source: str, since_jump: int | None
    ) -> None:
        state = self.state
        before, memory = state.calm if since_jump else state.formula, state.memory
        if form == state.form:
            source = "refitted"
        elif any(regime.form == form for regime in memory.regimes):
            source = "recalled"
        if since_jump or form != state.form:
            self.turn = Turn(source, before, since_jump)
            if state.form:
                memory = memory.with_regime(Regime(before, state.form, state.alarm.noise, state.service))
        rows = state.rows.last(since_jump) if since_jump else state.rows
        self.set(formula=formula, calm=formula, form=form, follower=follower, memory=memory, rows=rows)
        self.set(rival=None, tried=0, service=0)

    def workshop(self, rows: Stretch) -> Workshop:
        return Workshop(rows, self.plan.task_for(rows.data), self.plan.verbatim)

    def size_limit(self, shop: Workshop, correlation: float) -> int:
        steady = shop.rows.count >= _FEWEST_FOR_LARGE and correlation < _DRIFTING
        return shop.task.max_size or (LARGEST_SIZE if steady else USUAL_SIZE)

    def handicapped(self, proposal: Proposal, error: float, shop: Workshop) -> float:
        """A formula past the usual size must cut the error by a third, and by more the larger it is."""
        nodes = nodes_of(proposal.formula)
        if nodes <= USUAL_SIZE or self.plan.verbatim or shop.task.max_size or error <= shop.floor:
            return error
        return max(error, _CLOSE * shop.variance) * 1.5 * math.sqrt(nodes / USUAL_SIZE)

    def sound(self, shop: Workshop, proposals: Sequence[Proposal]) -> list[Proposal]:
        return [p for p in proposals if p.error <= shop.floor or shop.is_tame(p)]

    def search(
        self, shop: Workshop, leaders: Sequence[Proposal], size: int, opening: bool, drift: Array | float = 0.0
    ) -> list[Proposal]:
        """`drift` is the part of the target that the constants' drift explains."""
        plan, rows, task = self.plan, shop.rows, shop.task
        if leaders and time.monotonic() > plan.deadline:
            return []
        _, kept, copies = np.unique(np.column_stack([rows.X, rows.y]), axis=0, return_index=True, return_inverse=True)
        weights = np.bincount(copies.ravel(), rows.weights)
        task = replace(
            task,
            data=Data(rows.X[kept], (rows.y - drift)[kept], weights if np.ptp(weights) else None),
            guesses=(*task.guesses, *(p.formula for p in [*leaders[:2], *sorted(leaders, key=lambda p: p.error)[:1]])),
            max_size=task.max_size if plan.verbatim else size,
            workers=Workers(task.workers.threads, plan.deadline),
        )
        rng = np.random.default_rng(plan.seed)
        try:
            front, grammar = shop.searched(plan.search, task, self.state.grammar, opening, rng, plan.evaluations)
        except ValueError:
            if not self.state.form and not leaders:
                raise
            return []  # the search found nothing that is allowed, so the present formula stays
        front = self.sound(shop, front) or ([] if leaders else front)
        self.set(grammar=grammar, memory=self.state.memory.with_terms(p.model for p in front[::-3]))
        return front
