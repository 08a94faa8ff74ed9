"""Arithmetic on normal forms. Every operation takes and gives sums, simplified without changing their value."""

from libc.math cimport exp, fabs, floor, pow

import numpy as np

from sggp._core.normal_form cimport Call, Part, Sum, Term, Variable, factor_cost, is_exact

from sggp._core.normal_form import Exact

cdef object _ONE = Exact(1), _ZERO = Exact(0), _MINUS = Exact(-1)
cdef dict _POWERS = {"sqrt": Exact(0.5), "square": Exact(2), "cube": Exact(3)}
cdef frozenset _EVEN = frozenset({"cos", "abs"})
ODD = frozenset({"sin", "tan", "tanh", "asin", "atan"})


cdef object _times(a, b):
    return Exact(a * b) if is_exact(a) and is_exact(b) else a * b


cdef object _plus(a, b):
    return Exact(a + b) if is_exact(a) and is_exact(b) else a + b


cdef object _raised(a, b):
    cdef double value = pow(a, b)
    return Exact(value) if is_exact(a) and (is_exact(b) or a == 1) else value


cdef inline bint _whole(exponent):
    return is_exact(exponent) and floor(exponent) == exponent


def _rank(tuple factor):
    cdef Part base = factor[0]
    return is_exact(factor[1]) and factor[1] < 0, (<Variable> base).column if type(base) is Variable else 1 << 30


cpdef Sum constant(value):
    return Sum((Term(value, ()),))


cpdef Sum product(coefficient, factors):
    """One term; equal bases are merged, and so are exponentials."""
    cdef dict merged = {}
    cdef list growth = [], kept
    cdef Part base
    if coefficient == 0:
        return constant(_ZERO)
    for base, exponent in factors:
        if base.identity in merged:
            exponent = _plus(exponent, merged[base.identity][1])
        merged[base.identity] = base, exponent
    kept = [factor for factor in merged.values() if factor[1] != 0]
    for factor in kept:
        if type(factor[0]) is Call and (<Call> factor[0]).name == "exp":
            growth.append(factor)
    if len(growth) > 1 or (growth and not (is_exact(growth[0][1]) and growth[0][1] == 1)):
        rest = product(coefficient, [factor for factor in kept if factor not in growth])
        return multiply(rest, call("exp", add([scale(b.arguments[0], e) for b, e in growth])))
    if len(kept) == 1 and type(kept[0][0]) is Sum and is_exact(kept[0][1]) and kept[0][1] == 1:
        return scale(kept[0][0], coefficient)
    if len(kept) > 1:
        kept.sort(key=_rank)
    return Sum((Term(coefficient, tuple(kept)),))


cpdef Sum scale(Sum part, number):
    """A fitted number stays outside a sum whose exact coefficients it would otherwise untie."""
    cdef Term term
    if is_exact(number) and number == 1:
        return part
    if number == 0:
        return constant(_ZERO)
    if not (is_exact(number) and number == -1) and sum([is_exact(term.coefficient) for term in part.terms]) > 1:
        return Sum((Term(number, ((part, _ONE),)),))
    if len(part.terms) == 1:
        return product(_times(part.terms[0].coefficient, number), part.terms[0].factors)
    return Sum(tuple([Term(_times(term.coefficient, number), term.factors) for term in part.terms]))


cpdef Sum add(parts):
    cdef dict merged = {}
    cdef Sum part
    cdef Term term
    for part in parts:
        for term in part.terms:
            if term.body in merged:
                term = Term(_plus(term.coefficient, (<Term> merged[term.body]).coefficient), term.factors)
            merged[term.body] = term
    terms = tuple([term for term in merged.values() if term.coefficient != 0])
    return Sum(terms) if terms else constant(_ZERO)


cpdef Sum multiply(Sum left, Sum right):
    cdef Term a = as_term(left), b = as_term(right)
    return product(_times(a.coefficient, b.coefficient), a.factors + b.factors)


cpdef Term as_term(Sum part):
    return part.terms[0] if len(part.terms) == 1 else Term(_ONE, ((part, _ONE),))


cpdef Sum power(Sum part, exponent):
    """Only a whole exponent spreads over factors that may be negative; a fitted one stays outside a product."""
    cdef Term term = as_term(part)
    cdef Part base
    if is_exact(exponent) and exponent == 1:
        return part
    if _whole(exponent) or not term.factors:
        return product(_raised(term.coefficient, exponent), [(b, _times(e, exponent)) for b, e in term.factors])
    cdef list spread = [], kept = []
    for base, inner in term.factors:
        if (base.positive or not _whole(inner)) and (is_exact(exponent) or len(term.factors) == 1):
            spread.append((base, _times(inner, exponent)))
        else:
            kept.append((base, inner))
    magnitude = _times(term.coefficient, _MINUS) if term.coefficient < 0 else term.coefficient
    if len(kept) == 1 and term.coefficient > 0 and is_exact(kept[0][1]) and kept[0][1] == 1:
        spread.append((kept[0][0], exponent))
    elif kept or term.coefficient < 0:
        spread.append((product(Exact(-1 if term.coefficient < 0 else 1), kept), exponent))
    return product(_raised(magnitude, exponent), spread)


def call(str name, *arguments):
    cdef Sum argument = arguments[0]
    cdef Term term
    if len(arguments) == 1:
        if len(argument.terms) == 1 and not argument.terms[0].factors and hasattr(np, name):
            with np.errstate(all="ignore"):
                value = float(getattr(np, name)(argument.terms[0].coefficient))
            return constant(Exact(value) if argument.constants == 0 and value in (0, 1) else value)
        if name == "exp":
            return _exponential(argument)
        if (name in ODD or name in _EVEN) and all([term.coefficient < 0 for term in argument.terms]):
            return scale(call(name, scale(argument, _MINUS)), Exact(-1 if name in ODD else 1))
        term = as_term(argument)
        if name == "abs" and argument.positive:
            return argument
        if name == "log" and len(term.factors) == 1 and is_exact(term.coefficient) and term.coefficient == 1:
            base, exponent = term.factors[0]
            if type(base) is Call and base.name == "exp":
                return base.arguments[0]
            if base.positive and exponent != 1:
                return scale(call("log", product(_ONE, ((base, _ONE),))), exponent)
    return Sum((Term(_ONE, ((Call(name, arguments), _ONE),)),))


cdef Sum _exponential(Sum argument):
    cdef Term term
    cdef list kept = []
    cdef Sum outside = constant(_ONE)
    for term in argument.terms:
        if not term.factors and term.coefficient == 0:
            continue
        if not term.factors and fabs(term.coefficient) < 200:
            outside = scale(outside, exp(term.coefficient))
        elif len(term.factors) == 1 and term.factors[0][1] == 1 and getattr(term.factors[0][0], "name", "") == "log":
            outside = multiply(outside, power(term.factors[0][0].arguments[0], term.coefficient))
        else:
            kept.append(term)
    if not kept:
        return outside
    return multiply(outside, Sum((Term(_ONE, ((Call("exp", (Sum(tuple(kept)),)), _ONE),)),)))


cpdef Sum as_sum(Part part):
    if type(part) is Sum:
        return part
    return Sum((part if type(part) is Term else Term(_ONE, ((part, _ONE),)),))


cpdef Sum from_formula(tuple formula, variables):
    """A formula's normal form, with the sum `variables[j]` for column j."""
    cdef str name = formula[0]
    cdef Sum first, second
    if name == "var":
        return variables[formula[1]]
    if name == "const" or name == "exact":
        return constant(Exact(formula[1]) if name == "exact" else float(formula[1]))
    first = from_formula(formula[1], variables)
    if name == "neg":
        return scale(first, _MINUS)
    if name in _POWERS:
        return power(first, _POWERS[name])
    if len(formula) == 2:
        return call(name, first)
    second = from_formula(formula[2], variables)
    if name == "add" or name == "sub":
        return add((first, second if name == "add" else scale(second, _MINUS)))
    if name == "mul" or name == "div":
        return multiply(first, second if name == "mul" else power(second, _MINUS))
    if name == "pow" and len(second.terms) == 1 and not second.terms[0].factors:
        return power(first, second.terms[0].coefficient)
    if name == "pow" and first.positive:
        return call("exp", multiply(second, call("log", first)))
    return call(name, first, second)


def substitute(Sum model, dict replacements):
    """`model` with a sum in place of each given term or sum, which are found by object identity."""
    return _substitute(model, replacements) or model


cdef Sum _substitute(Part part, dict replacements):
    if type(part) is Variable:
        return None
    if part in replacements:
        return replacements[part]
    if type(part) is Term:
        children = [factor[0] for factor in (<Term> part).factors]
    else:
        children = (<Sum> part).terms if type(part) is Sum else (<Call> part).arguments
    changed = [_substitute(child, replacements) for child in children]
    if not any(changed):
        return None
    changed = [new or as_sum(old) for new, old in zip(changed, children)]
    if type(part) is Sum:
        return add(changed)
    if type(part) is Call:
        return call((<Call> part).name, *changed)
    return _assemble((<Term> part).coefficient, changed, [factor[1] for factor in (<Term> part).factors])


cdef Sum _assemble(coefficient, list bases, list exponents):
    cdef Term term
    cdef list factors = []
    for base, exponent in zip(bases, exponents):
        if type(base) is Variable:
            factors.append((base, exponent))
        elif exponent != 0:
            term = as_term(power(base, exponent))
            coefficient = _times(coefficient, term.coefficient)
            factors.extend(term.factors)
    return product(coefficient, factors)


def renumber(Sum model, numbers, bint fitted_only=False):
    """`model` rebuilt with other numbers: each term's coefficient, then each base's own numbers and its exponent."""
    return _renumber(model, iter(numbers), fitted_only)


cdef Sum _renumber(Part part, numbers, bint fitted_only):
    cdef Term term
    if type(part) is Call:
        return call((<Call> part).name, *[_renumber(inner, numbers, fitted_only) for inner in (<Call> part).arguments])
    cdef list terms = [], bases, exponents
    for term in (<Sum> part).terms:
        coefficient = term.coefficient if fitted_only and is_exact(term.coefficient) else next(numbers)
        bases, exponents = [], []
        for base, exponent in term.factors:
            bases.append(base if type(base) is Variable else _renumber(base, numbers, fitted_only))
            exponents.append(exponent if fitted_only and is_exact(exponent) else next(numbers))
        terms.append(_assemble(coefficient, bases, exponents))
    return terms[0] if len(terms) == 1 else add(terms)


cpdef Sum canonical(Sum model):
    """The same function with no redundant scale, and with common factors wherever they cost least."""
    cdef Sum flat = _canonical_terms(model)
    if len(flat.terms) == 1:
        return flat
    cdef Sum factored = _balanced(as_term(flat))
    return factored if factored.cost < flat.cost else flat


cdef Sum _canonical_terms(Sum model):
    cdef Term term
    cdef list terms = [], bases
    for term in model.terms:
        bases = []
        for base, _ in term.factors:
            if type(base) is Call:
                base = call((<Call> base).name, *[canonical(argument) for argument in (<Call> base).arguments])
            elif type(base) is Sum:
                base = _canonical_terms(base)
            bases.append(base)
        for inner in _assemble(term.coefficient, bases, [factor[1] for factor in term.factors]).terms:
            terms.append(_balanced(inner))
    return terms[0] if len(terms) == 1 else add(terms)


cdef Sum _balanced(Term term):
    cdef Sum inner
    cdef Term pinned
    cdef list factors = []
    cdef dict outside = {(<Part> base).identity: exponent for base, exponent in term.factors}
    coefficient = term.coefficient
    for base, exponent in term.factors:
        if type(base) is Sum and len((<Sum> base).terms) > 1:
            inner = base
            if is_exact(exponent):
                for common, shift in _common_factors(inner, exponent, outside):
                    inner = add([product(t.coefficient, (*t.factors, (common, Exact(-shift)))) for t in inner.terms])
                    factors.append((common, Exact(shift * exponent)))
                    outside[common.identity] = _plus(outside.get(common.identity, _ZERO), factors[len(factors) - 1][1])
            if not any([is_exact(t.coefficient) for t in inner.terms]):
                pinned = min(inner.terms, key=_cost)
                size = abs(pinned.coefficient)
                coefficient = coefficient * pow(size, exponent)
                inner = Sum(tuple([
                    Term(Exact(t.coefficient / size) if t is pinned else t.coefficient / size, t.factors)
                    for t in inner.terms
                ]))
            base = inner
        factors.append((base, exponent))
    return product(coefficient, factors)


def _cost(Term term):
    return term.cost


cdef list _common_factors(Sum inner, exponent, dict outside):
    """The (base, power) pairs that are cheaper outside `inner ** exponent` than inside."""
    cdef dict uses = {}
    cdef list found = [], powers
    cdef Term term
    cdef Part base
    cdef double cost, least, shift, best
    for term in inner.terms:
        for base, power_ in term.factors:
            uses.setdefault(base.identity, (base, []))[1].append(power_)
    for base, powers in uses.values():
        outer = outside.get(base.identity, _ZERO)
        if not (base.positive or _whole(exponent)) or not all([is_exact(p) for p in (outer, *powers)]):
            continue
        if len(powers) == 1 and outer == 0:
            continue
        powers += [_ZERO] * (len(inner.terms) - len(powers))
        least, best = 1e300, 0
        for shift in (_ZERO, *sorted(set(powers))):
            # Taking out more than a term has would put a pole where the base is zero.
            if shift > 0 and shift > min(powers) and min(powers) >= 0:
                continue
            cost = factor_cost(base, Exact(outer + shift * exponent))
            for power_ in powers:
                cost += factor_cost(base, Exact(power_ - shift))
            if cost < least - 1e-9:
                least, best = cost, shift
        if best != 0:
            found.append((base, best))
    return found
