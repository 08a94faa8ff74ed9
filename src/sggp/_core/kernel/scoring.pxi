# The squared error of a program, as it is or after the best slope and offset.

cdef enum:
    MAX_REFINEMENTS = 24    # each gains some fifteen digits, so this spans the whole range of a double

# The three columns that `write_residuals` fills.
cdef enum:
    INTERCEPT
    DEVIATION
    RESIDUAL
    FIRST_DERIVATIVE

# The prediction is level + slope * unit * (tree - centre). Kept about a centre, it loses nothing to a large mean.
cdef struct Line:
    double centre
    double level
    double slope
    double unit       # 1, unless the squares of the tree's values would leave the range of a double
    double squares    # the weighted sum of squared residuals; infinite where the tree is not finite

# Sums over the blocks seen so far.
cdef struct Tally:
    Line line
    double moments[TILE][TILE]    # inner products of the three columns, about that line


cdef void write_residuals(
    int rows, DoublesOut out, Scaled tree, const real* target, const real* root_weight, Line line
) noexcept nogil:
    cdef Py_ssize_t i, n = whole(rows)
    cdef double weight, deviation
    for i in range(n):
        weight, deviation = root_weight[i], (<double> (tree.scale * tree.values[i]) - line.centre) * line.unit
        out[INTERCEPT * n + i] = weight
        out[DEVIATION * n + i] = weight * deviation
        out[RESIDUAL * n + i] = weight * ((<double> target[i] - line.level) - line.slope * deviation)


cdef inline Line _identity(double squares) noexcept nogil:
    return Line(0, 0, 1, 1, squares)


cdef void _add_moments(Machine* machine, Scaled tree, Tally* tally) noexcept nogil:
    cdef double* columns = <double*> reserve(machine, &machine.column_memory, TILE * machine.rows * sizeof(double))
    if columns != NULL:
        write_residuals(
            machine.rows, columns, tree, place(machine, COLUMNS, TARGET), place(machine, COLUMNS, ROOT_WEIGHT),
            tally.line,
        )
        add_products(machine.rows, columns, TILE, &tally.moments[0][0])


cdef inline void _add_squares(Machine* machine, Scaled tree, Tally* tally) noexcept nogil:
    cdef double squares = squared_distance(
        machine.rows, tree.values, tree.scale, place(machine, COLUMNS, TARGET), place(machine, COLUMNS, ROOT_WEIGHT)
    )
    if SINGLE and (squares < 1e-25 or squares > FLT_MAX):  # the squares left the range of a float32
        _add_moments(machine, tree, tally)
    else:
        tally.moments[RESIDUAL][RESIDUAL] += squares


cdef inline (double, double, double, double, double) _centred(Tally* tally) noexcept nogil:
    """The mean deviation and residual; and about those means, the deviations' squares, products with the residuals,
    and the residuals' squares."""
    cdef double weight = tally.moments[INTERCEPT][INTERCEPT]
    cdef double drift = tally.moments[DEVIATION][INTERCEPT] / weight, bias = tally.moments[RESIDUAL][INTERCEPT] / weight
    return (
        drift,
        bias,
        tally.moments[DEVIATION][DEVIATION] - weight * drift * drift,
        tally.moments[RESIDUAL][DEVIATION] - weight * drift * bias,
        tally.moments[RESIDUAL][RESIDUAL] - weight * bias * bias,
    )


cdef inline bint _exceeds(Tally* tally, bint scaled, double bound) noexcept nogil:
    """Whether the rows so far surely have more than `bound` of squared error, whatever the line."""
    cdef double raw_spread = tally.moments[DEVIATION][DEVIATION], raw_squares = tally.moments[RESIDUAL][RESIDUAL]
    if not scaled or raw_squares <= bound:
        return raw_squares > bound
    cdef double spread, covariance, squares, _
    _, _, spread, covariance, squares = _centred(tally)
    squares -= covariance / spread * covariance
    return spread > max(1e-4 * raw_spread, 1e-200) and raw_spread < 1e200 and squares - 1e-9 * raw_squares > bound


cdef void add_blocks(Machine* machine, Tally* tally, Py_ssize_t first, Py_ssize_t last, double bound) noexcept nogil:
    """Carry a tally over more blocks; block 0 starts it. An error that passes `bound` may be given as infinite."""
    cdef Py_ssize_t block
    cdef Scaled tree
    for block in range(first, last):
        tree = forward(machine, block)
        if block == 0:
            memset(tally, 0, sizeof(Tally))
            tally.line = _identity(0)
            if machine.batch.scaled:
                tally.line = Line(tree.scale * tree.values[0], place(machine, COLUMNS, TARGET)[0], 0, 1, 0)
        if machine.batch.scaled:
            _add_moments(machine, tree, tally)
        else:
            _add_squares(machine, tree, tally)
        if halted(machine, machine.length + 1) or _exceeds(tally, machine.batch.scaled, bound) or not isfinite(
            tally.moments[DEVIATION][INTERCEPT] + tally.moments[RESIDUAL][RESIDUAL]
        ):
            tally.line.squares = INFINITY
            return


cdef bint _regress(Tally* tally, double target_squares) noexcept nogil:
    """Correct the line by the regression of its residuals on the tree; false if that cancelled too many digits."""
    cdef Line* line = &tally.line
    cdef double weight = tally.moments[INTERCEPT][INTERCEPT], raw_spread = tally.moments[DEVIATION][DEVIATION]
    if line.unit == 1 and (raw_spread > 1e200 or raw_spread < 1e-200 and fabs(line.centre) < 1e-80):
        line.unit, line.slope = 2.0 ** -600 if raw_spread > 1 else 2.0 ** 600, 0
        return False
    cdef double drift, bias, spread, covariance, squares, raw_squares = tally.moments[RESIDUAL][RESIDUAL]
    drift, bias, spread, covariance, squares = _centred(tally)
    # A tree that varies only by its rounding errors counts as a constant.
    cdef double noise = 2 * epsilon() * line.centre * line.unit
    cdef double change = covariance / spread if spread > max(weight * noise * noise, 1e-13 * raw_spread) else 0
    line.squares = max(0.0, squares - change * covariance)
    _move(line, drift, bias, change)
    if not (isfinite(raw_squares) and isfinite(line.slope * line.unit)):
        line.squares = INFINITY
        return True
    return spread >= 1e-4 * raw_spread and line.squares >= 1e-4 * raw_squares or raw_squares < 1e-36 * target_squares


cdef inline void _move(Line* line, double drift, double bias, double change) noexcept nogil:
    cdef double centre = line.centre + drift / line.unit
    cdef double moved = (centre - line.centre) * line.unit  # the drift, as far as the centre can hold it
    line.level += bias + line.slope * moved + change * (moved - drift)
    line.centre = centre
    line.slope += change


cdef Line settle(Machine* machine, Tally* tally) noexcept nogil:
    """The result of a tally that has seen every block. A close fit takes further passes, each from the last line."""
    cdef Py_ssize_t block
    cdef int _
    if tally.line.squares == INFINITY:
        return _identity(INFINITY)
    if not machine.batch.scaled:
        return _identity(tally.moments[RESIDUAL][RESIDUAL])
    for _ in range(MAX_REFINEMENTS):
        if _regress(tally, machine.batch.table.target_squares):
            break
        memset(tally.moments, 0, sizeof(tally.moments))
        for block in range(machine.batch.table.blocks):
            _add_moments(machine, recall(machine, block), tally)
            if halted(machine, machine.length + 1):
                return _identity(INFINITY)
    return tally.line if tally.line.squares < INFINITY else _identity(INFINITY)


cdef inline Line measure(Machine* machine, double bound) noexcept nogil:
    cdef Tally tally
    add_blocks(machine, &tally, 0, machine.batch.table.blocks, bound)
    return settle(machine, &tally)


cdef inline void report(Batch* batch, Py_ssize_t tree, Line line) noexcept nogil:
    batch.mse[tree] = line.squares / batch.table.total_weight
    batch.slope[tree] = line.slope * line.unit
    batch.offset[tree] = line.level - batch.slope[tree] * line.centre
