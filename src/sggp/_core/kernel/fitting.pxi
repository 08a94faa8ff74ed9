# Levenberg-Marquardt on the normal equations, which are summed block by block in float64.
#
# With linear scaling, the slope and offset are solved exactly at every trial, and the derivatives are projected off
# the two (variable projection, in Kaufman's form).

cdef enum:
    MAX_ATTEMPTS = 10    # at a step from one set of derivatives; the damping has then grown past all use

# Damping is relative to the diagonal of the normal equations.
cdef double FIRST_DAMPING = 1e-3, LEAST_DAMPING = 1e-18, RETRY_DAMPING = 1e-9
cdef double GROWTH = 10, SHRINKAGE = 0.03, LINEAR_SHRINKAGE = 1e-4    # the last after a step that went as foreseen
cdef double MEMORY = 0.3    # a constant whose effect fades stays damped for a while, or it would run off to infinity

cdef struct Constant:
    Operand* operand
    double value        # the best so far
    double unit         # a step is solved in multiples of this: 1, unless the value is extreme
    double anchor       # the derivative on the first row, taken off the others lest a large mean swamp them
    double norm         # of its column
    double shrink       # one over that; 0 if the column is of no use
    double stiffness    # its share of the damping
    double peak         # the fading memory of its norm after projection
    double gradient
    double step
    bint exponent       # of a power
    bint ragged         # its derivative is not finite on some row

cdef struct Fit:
    Constant* constants
    Scaled* adjoints    # by slot: the tree's derivative by that step's result
    real* scratch       # a block for each slot, and one to spare
    double* columns     # those of `write_residuals`, then a derivative for each constant
    int first           # the first column that enters `products`
    int width           # of `products`
    double* products
    int stride          # of the two below
    double* system      # a row for each constant: the scaled normal equations, then their right-hand side
    double* factor      # the same, damped and in the course of elimination


cdef inline void _enlist(Fit* fit, Operand* operand, Node* nodes, bint exponent) noexcept nogil:
    if operand.constant < 0:
        return
    cdef Constant* constant = fit.constants + operand.constant
    cdef double size = fabs(nodes[operand.node].value)
    memset(constant, 0, sizeof(Constant))
    constant.operand, constant.value, constant.exponent = operand, nodes[operand.node].value, exponent
    constant.unit = size if size > 1e100 or 0 < size < 1e-100 else 1


cdef bint _prepare(Machine* machine, Fit* fit, Node* nodes) noexcept nogil:
    cdef size_t count = machine.constants, rows = machine.rows, slots = machine.slots
    if count > MAX_CONSTANTS:
        machine.fault = TOO_MANY_CONSTANTS
        return False
    fit.first = INTERCEPT if machine.batch.scaled else RESIDUAL
    fit.width = (FIRST_DERIVATIVE - fit.first + count + TILE - 1) // TILE * TILE
    fit.stride = <int> (count // 8 + 1) * 8
    cdef size_t cells = (fit.first + fit.width) * rows, matrices = fit.width * fit.width + 2 * count * fit.stride
    fit.columns = <double*> reserve(machine, &machine.column_memory, cells * sizeof(double))
    fit.scratch = <real*> reserve(
        machine, &machine.fit_memory,
        (slots + 1) * rows * sizeof(real) + matrices * sizeof(double) + count * sizeof(Constant)
        + slots * sizeof(Scaled),
    )
    if machine.fault:
        return False
    fit.system = <double*> (fit.scratch + (slots + 1) * rows)
    fit.factor = fit.system + count * fit.stride
    fit.products = fit.factor + count * fit.stride
    fit.constants = <Constant*> (fit.system + matrices)
    memset(fit.system, 0, count * fit.stride * sizeof(double))
    fit.adjoints = <Scaled*> (fit.constants + count)
    cdef size_t used = (FIRST_DERIVATIVE + count) * rows
    memset(fit.columns + used, 0, (cells - used) * sizeof(double))

    cdef Step* step
    cdef int k
    _enlist(fit, &machine.result, nodes, False)
    for k in range(machine.length):
        step = machine.steps + k
        if step.op != TAKE_LOGS:
            _enlist(fit, &step.a, nodes, False)
            if arity(step.op) == 2:
                _enlist(fit, &step.b, nodes, step.op == Op.POW and step.b.source == ONES)
    return True


cdef void _write_derivative(
    int rows, DoublesOut out, const real* adjoint, const real* operand, const double* root_weight, double anchor,
    double factor,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(whole(rows)):
        out[i] = (<double> adjoint[i] * <double> operand[i] - anchor) * factor * root_weight[i]


cdef inline void _reach(
    Machine* machine, Fit* fit, Operand* operand, Scaled adjoint, double gain, Py_ssize_t block
) noexcept nogil:
    """Hand the tree's derivative by an operand on to the step that made it, and to the constant that scales it."""
    if operand.source == VARYING:
        fit.adjoints[operand.slot] = Scaled(adjoint.values, adjoint.scale * operand.scale)
    if operand.constant < 0:
        return
    cdef Constant* constant = fit.constants + operand.constant
    cdef real* values = read(machine, operand).values
    cdef double* column = fit.columns + (FIRST_DERIVATIVE + operand.constant) * machine.rows
    cdef double factor = gain * constant.unit * adjoint.scale
    cdef int i
    if block == 0:
        constant.anchor = <double> adjoint.values[0] * <double> values[0]
        if constant.ragged or not machine.batch.scaled:
            constant.anchor = 0
    _write_derivative(machine.rows, column, adjoint.values, values, fit.columns, constant.anchor, factor)
    if constant.ragged:
        # Such a row, as with sqrt(c*x) at 0, says nothing; but an exponent of a negative base cannot move at all.
        for i in range(machine.rows):
            column[i] = column[i] if isfinite(column[i]) and not constant.exponent else 0


cdef void _sum_products(Machine* machine, Fit* fit, Line line) noexcept nogil:
    cdef Py_ssize_t block, rows = machine.rows
    cdef real* spare = fit.scratch + machine.slots * rows
    cdef double gain = line.slope * line.unit
    cdef Scaled tree, adjoint
    cdef Operand* operand
    cdef Step* step
    cdef real* out
    cdef int k, side
    memset(fit.products, 0, fit.width * fit.width * sizeof(double))
    for block in range(machine.batch.table.blocks):
        tree = recall(machine, block)
        write_residuals(
            rows, fit.columns, tree, place(machine, COLUMNS, TARGET), place(machine, COLUMNS, ROOT_WEIGHT), line
        )
        _reach(machine, fit, &machine.result, Scaled(machine.base[ONES], 1), gain, block)
        for k in range(machine.length - 1, -1, -1):
            step = machine.steps + k
            if step.op == TAKE_LOGS or not step.varies:
                continue
            for side in range(arity(step.op)):
                operand = &step.b if side else &step.a
                if varies(operand):
                    out = fit.scratch + operand.slot * rows if operand.source == VARYING else spare
                    adjoint = backward(machine, step, side, fit.adjoints[step.slot], out)
                    _reach(machine, fit, operand, adjoint, gain, block)
        add_products(rows, fit.columns + fit.first * rows, fit.width, fit.products)
        if halted(machine, 2 * machine.length + fit.width * fit.width // 4):
            return


cdef inline double* _products_of(Fit* fit, Py_ssize_t column) noexcept nogil:
    """A row of the lower triangle, to be indexed by column."""
    return fit.products + (column - fit.first) * fit.width - fit.first


cdef void _project_off(Fit* fit, int column, int end) noexcept nogil:
    cdef double share, pivot = _products_of(fit, column)[column]
    cdef double* row
    cdef int j, k
    if pivot > 0:
        for j in range(column + 1, end):
            row = _products_of(fit, j)
            share = row[column] / pivot
            for k in range(column + 1, j + 1):
                row[k] -= share * _products_of(fit, k)[column]


cdef void _linearise(Machine* machine, Fit* fit, Line line) noexcept nogil:
    """The normal equations at the present constants, with every column scaled to length one."""
    cdef int j, k, count = machine.constants
    cdef Constant* constant
    cdef double* row
    cdef double size
    cdef bint again = True
    while again and not machine.fault:
        _sum_products(machine, fit, line)
        again = False
        for j in range(count):
            constant = fit.constants + j
            constant.norm = sqrt(_products_of(fit, FIRST_DERIVATIVE + j)[FIRST_DERIVATIVE + j])
            if not isfinite(constant.norm) and not constant.ragged:
                again = constant.ragged = True
    if machine.batch.scaled:
        _project_off(fit, INTERCEPT, FIRST_DERIVATIVE + count)
        _project_off(fit, DEVIATION, FIRST_DERIVATIVE + count)
    for j in range(count):
        constant, row = fit.constants + j, _products_of(fit, FIRST_DERIVATIVE + j) + FIRST_DERIVATIVE
        if not 0 < constant.norm < INFINITY:
            constant.norm = 0
        constant.shrink = 1 / constant.norm if constant.norm else 0
        constant.gradient = row[RESIDUAL - FIRST_DERIVATIVE] * constant.shrink if constant.norm else 0
        fit.system[j * fit.stride + count] = constant.gradient
        for k in range(j + 1):
            size = constant.shrink * fit.constants[k].shrink
            fit.system[k * fit.stride + j] = row[k] * size if size else 0
        constant.peak = max(sqrt(max(fit.system[j * fit.stride + j], 0.0)) * constant.norm, MEMORY * constant.peak)
        size = min(constant.peak * constant.shrink, 1e50)
        constant.stiffness = size * size


cdef double _solve(Machine* machine, Fit* fit, double damping) noexcept nogil:
    """Set each constant's step, and return the fall in the sum of squares that the linear model expects."""
    cdef Py_ssize_t j, k, count = machine.constants, stride = fit.stride
    cdef Constant* constant
    cdef double pivot, expected = 0, noise = by_width(1e-12, 4e-15)
    cdef double* row
    memcpy(fit.factor, fit.system, count * stride * sizeof(double))
    for j in range(count):
        constant, row = fit.constants + j, fit.factor + j * stride
        pivot = row[j] + damping * constant.stiffness
        # A constant that only repeats what others do stays where it is.
        constant.step = 1 / pivot if pivot > noise and fit.system[j * stride + j] > noise else 0
        for k in range(j + 1, count):
            subtract_multiple(fit.factor + k * stride, row[k] * constant.step, row, j + 1, stride)
        if halted(machine, (count - j) * (count - j) // 256):
            return 0
    for j in range(count - 1, -1, -1):
        constant = fit.constants + j
        constant.step *= fit.factor[j * stride + count]
        for k in range(j):
            fit.factor[k * stride + count] -= fit.factor[k * stride + j] * constant.step
        expected += constant.step * (constant.gradient + damping * constant.stiffness * constant.step)
    return expected


cdef bint _take_step(Machine* machine, Fit* fit) noexcept nogil:
    """Put the trial constants in the program; false if they are the best ones over again."""
    cdef Constant* constant
    cdef bint moved = False
    cdef int k
    for k in range(machine.constants):
        constant = fit.constants + k
        constant.operand.scale = <real> (constant.value + constant.step * constant.shrink * constant.unit)
        moved |= constant.operand.scale != <real> constant.value
    for k in range(machine.length):
        if machine.steps[k].op == TAKE_LOGS:
            machine.steps[k].a = machine.steps[k + 1].a
    return moved


cdef bint _keep_step(Machine* machine, Fit* fit, Node* nodes) noexcept nogil:
    """Write the trial constants to the tree, unless one is infinite."""
    cdef Constant* constant
    cdef int k
    for k in range(machine.constants):
        if not isfinite(fit.constants[k].operand.scale):
            return False
    for k in range(machine.constants):
        constant = fit.constants + k
        if constant.operand.scale != <real> constant.value:
            nodes[constant.operand.node].value = constant.value = constant.operand.scale
    return True


cdef Line fit_tree(Machine* machine, Node* nodes) noexcept nogil:
    """Fit the machine's program, whose tree is `nodes`."""
    cdef Batch* batch = machine.batch
    cdef Fit fit
    memset(&fit, 0, sizeof(Fit))
    if machine.constants and not _prepare(machine, &fit, nodes):
        return _identity(INFINITY)
    cdef Line trial, best = measure(machine, INFINITY)
    if not machine.constants or best.squares == INFINITY:
        return best
    machine.taped = machine.tape_stride != 0
    cdef double rounding = epsilon() * epsilon() * batch.table.target_squares
    cdef double expected = 0, before, miss, damping = FIRST_DAMPING
    cdef int _, attempt
    for _ in range(batch.iterations):
        _linearise(machine, &fit, best)
        before = best.squares
        for attempt in range(1, MAX_ATTEMPTS + 1):
            expected = 0 if machine.fault else _solve(machine, &fit, damping)
            if not expected > by_width(1e-7, 1e-14) * before or not _take_step(machine, &fit):
                return best
            trial = measure(machine, before)
            if trial.squares < before and _keep_step(machine, &fit, nodes):
                best = trial
                break
            if before <= 4 * rounding:
                return best
            damping = max(damping * GROWTH * attempt, RETRY_DAMPING)
        if before - best.squares <= batch.tolerance * before or best.squares <= rounding / 16:
            break
        miss = 2 * (before - best.squares) / expected - 1  # Nielsen's rule
        damping *= LINEAR_SHRINKAGE if fabs(miss - 1) < 1e-4 else max(SHRINKAGE, 1 - miss * miss * miss)
        damping = max(damping, LEAST_DAMPING)
    return best
