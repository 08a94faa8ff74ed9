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


cdef void _add_moments(Machine* machine, Scaled tree, const Line* line, double* moments) noexcept nogil:
    cdef double* columns = <double*> machine.column_memory.aligned
    write_residuals(
        machine.rows, columns, tree, place(machine, COLUMNS, TARGET), place(machine, COLUMNS, ROOT_WEIGHT), line[0]
    )
    add_products(machine.rows, columns, TILE, moments)


cdef inline Line _identity(double squares) noexcept nogil:
    return Line(0, 0, 1, 1, squares)


cdef Line _plain_error(Machine* machine) noexcept nogil:
    cdef Line line = _identity(0)
    cdef double[TILE * TILE] moments
    cdef double squares
    cdef Py_ssize_t block
    cdef Scaled tree
    for block in range(machine.batch.table.blocks):
        tree = forward(machine, block)
        squares = squared_distance(
            machine.rows, tree.values, tree.scale, place(machine, COLUMNS, TARGET),
            place(machine, COLUMNS, ROOT_WEIGHT),
        )
        if SINGLE and (squares < 1e-25 or squares > FLT_MAX):  # the squares left the range of a float32
            memset(moments, 0, sizeof(moments))
            _add_moments(machine, tree, &line, moments)
            squares = moments[RESIDUAL * TILE + RESIDUAL]
        line.squares += squares
        if not line.squares < INFINITY or halted(machine, machine.length + 1):
            return _identity(INFINITY)
    return line


cdef Line _scaled_error(Machine* machine) noexcept nogil:
    """Regress the residuals of a guessed line on the tree, and repeat from the result while that cancels digits."""
    cdef double[TILE][TILE] moments
    cdef double weight, drift, bias, raw_spread, spread, covariance, raw_squares, change, noise
    cdef Py_ssize_t block
    cdef int refinement
    cdef Scaled tree = forward(machine, 0)
    cdef Line line = Line(tree.scale * tree.values[0], place(machine, COLUMNS, TARGET)[0], 0, 1, 0)
    for refinement in range(MAX_REFINEMENTS):
        memset(moments, 0, sizeof(moments))
        for block in range(machine.batch.table.blocks):
            if refinement or block:
                tree = recall(machine, block) if refinement else forward(machine, block)
            _add_moments(machine, tree, &line, &moments[0][0])
            if not isfinite(moments[DEVIATION][INTERCEPT]) or halted(machine, machine.length + 1):
                return _identity(INFINITY)
        weight, raw_spread = moments[INTERCEPT][INTERCEPT], moments[DEVIATION][DEVIATION]
        if line.unit == 1 and (raw_spread > 1e200 or raw_spread < 1e-200 and fabs(line.centre) < 1e-80):
            line.unit = 2.0 ** -600 if raw_spread > 1 else 2.0 ** 600
            line.slope = 0
            continue
        drift, bias = moments[DEVIATION][INTERCEPT] / weight, moments[RESIDUAL][INTERCEPT] / weight
        raw_squares = moments[RESIDUAL][RESIDUAL]
        spread = raw_spread - weight * drift * drift
        covariance = moments[RESIDUAL][DEVIATION] - weight * drift * bias
        # A tree that varies only by its rounding errors counts as a constant.
        noise = 2 * epsilon() * line.centre * line.unit
        change = covariance / spread if spread > max(weight * noise * noise, 1e-13 * raw_spread) else 0
        line.squares = max(0.0, raw_squares - weight * bias * bias - change * covariance)
        _move(&line, drift, bias, change)
        if not (isfinite(raw_squares) and isfinite(line.slope * line.unit)):
            return _identity(INFINITY)
        if spread >= 1e-4 * raw_spread and line.squares >= 1e-4 * raw_squares:
            break
        if raw_squares < 1e-36 * machine.batch.table.target_squares:
            break
    return line


cdef inline void _move(Line* line, double drift, double bias, double change) noexcept nogil:
    cdef double centre = line.centre + drift / line.unit
    cdef double moved = (centre - line.centre) * line.unit  # the drift, as far as the centre can hold it
    line.level += bias + line.slope * moved + change * (moved - drift)
    line.centre = centre
    line.slope += change


cdef inline Line measure(Machine* machine) noexcept nogil:
    if reserve(machine, &machine.column_memory, TILE * machine.rows * sizeof(double)) == NULL:
        return _identity(INFINITY)
    return _scaled_error(machine) if machine.batch.scaled else _plain_error(machine)


cdef inline void report(Batch* batch, Py_ssize_t tree, Line line) noexcept nogil:
    batch.mse[tree] = line.squares / batch.table.total_weight
    batch.slope[tree] = line.slope * line.unit
    batch.offset[tree] = line.level - batch.slope[tree] * line.centre
