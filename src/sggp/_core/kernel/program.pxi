# Turns a tree into steps over blocks of rows, and runs them forwards for values and backwards for derivatives.

cdef enum:
    TAKE_LOGS = 255        # the step before a power
    POLL_STEPS = 2048      # steps between two looks at the workers' flag: some milliseconds at the most

# Where an operand's numbers are.
cdef enum:
    ONES
    COLUMNS
    FIXED      # a step's result that no fitted constant affects
    VARYING

cdef enum Purpose:
    VALUES     # results share a few slots, which stay in the cache
    FITTING    # each result keeps its slot for the way back
    NODES      # the same, and each node has an operand of its own

cdef struct Operand:
    real scale
    int source
    int slot
    int node
    int constant    # which fitted constant `scale` is, or -1

cdef struct Step:
    int op
    int slot
    bint varies
    Operand a
    Operand b

cdef struct Buffer:
    void* memory
    void* aligned
    size_t size

# One thread's scratch memory, and the tree that it is working on.
cdef struct Machine:
    Batch* batch
    int rows                   # in a block
    Fault fault
    Py_ssize_t unpolled
    Purpose purpose
    Step* steps
    int length
    Operand result
    int slots
    int constants
    real* base[4]              # of each source, for the present block
    real* tape
    Py_ssize_t tape_stride     # from one block's slots to the next; 0 if all blocks share them
    bint taped                 # the tape holds the results for every block
    Buffer program_memory, tape_memory, ones_memory, column_memory, fit_memory


cdef void* reserve(Machine* machine, Buffer* buffer, size_t size) noexcept nogil:
    """At least `size` aligned bytes, whose old contents may be lost; NULL and a fault if there are none."""
    if size > buffer.size or buffer.memory == NULL:
        free(buffer.memory)
        buffer.size = size
        buffer.memory = malloc(buffer.size + ALIGNMENT)
        if buffer.memory == NULL:
            machine.fault = NO_MEMORY
            return NULL
        buffer.aligned = <void*> ((<size_t> buffer.memory + ALIGNMENT - 1) & ~(<size_t> ALIGNMENT - 1))
    return buffer.aligned


cdef void start(Machine* machine, Batch* batch) noexcept nogil:
    cdef int i
    memset(machine, 0, sizeof(Machine))
    machine.batch, machine.rows = batch, batch.table.block
    machine.base[ONES] = <real*> reserve(machine, &machine.ones_memory, machine.rows * sizeof(real))
    if not machine.fault:
        for i in range(machine.rows):
            machine.base[ONES][i] = 1


cdef void finish(Machine* machine) noexcept nogil:
    free(machine.program_memory.memory)
    free(machine.tape_memory.memory)
    free(machine.ones_memory.memory)
    free(machine.column_memory.memory)
    free(machine.fit_memory.memory)
    if machine.fault:
        machine.batch.fault = machine.fault


cdef inline bint halted(Machine* machine, Py_ssize_t steps) noexcept nogil:
    """Count work done, and say whether to give up."""
    machine.unpolled += steps
    if machine.unpolled > POLL_STEPS:
        machine.unpolled = 0
        if machine.batch.stopped(machine.batch.workers):
            machine.fault = STOPPED
    return machine.fault != NO_FAULT


cdef inline bint varies(const Operand* operand) noexcept nogil:
    return (operand.source == VARYING) | (operand.constant >= 0)


cdef inline bint _is_wave(int op) noexcept nogil:
    return (op == Op.SIN) | (op == Op.COS)


cdef inline bint _absorbs(const Operand* operand, const Operand* factor) noexcept nogil:
    return (factor.source == ONES) & (operand.scale == <real> 1) & (operand.constant < 0)


cdef inline bint translate(Machine* machine, Py_ssize_t tree, Purpose purpose) noexcept nogil:
    """Make `tree` the machine's program; false after a fault."""
    cdef Node* nodes = machine.batch.node + machine.batch.start[tree]
    cdef Py_ssize_t size = machine.batch.start[tree + 1] - machine.batch.start[tree]
    if not 0 < size < INT_MAX // 4:
        machine.fault = BAD_TREE
    if machine.fault or reserve(
        machine, &machine.program_memory, (size + 1) * (2 * sizeof(Step) + sizeof(Operand) + sizeof(int))
    ) == NULL:
        return False
    cdef Step* step = <Step*> machine.program_memory.aligned
    cdef Operand* stack = <Operand*> (step + 2 * size)
    cdef int* vacant = <int*> (stack + size)
    cdef Operand *a
    cdef Operand *b
    cdef Node* node
    cdef bint variable, fitted
    cdef int i, depth = 0, vacancies = 0, constants = 0, slots = 2 if purpose == VALUES else 0
    machine.steps, machine.purpose = step, purpose
    for i in range(size):
        node = nodes + i
        if node.op <= Op.VAR:
            variable, fitted = node.op == Op.VAR, (purpose == FITTING) & (node.fitted != 0)
            if variable & (<unsigned int> node.column >= <unsigned int> machine.batch.table.variables):
                machine.fault = BAD_COLUMN
                return False
            stack[depth] = Operand(
                <real> node.value, variable, (node.column & -variable) + FIRST_VARIABLE * variable, i,
                constants if fitted else -1,
            )
            depth, constants = depth + 1, constants + fitted
            continue
        if depth < arity(node.op) or node.op > Op.PDIV:
            machine.fault = BAD_TREE
            return False
        b = stack + depth - 1
        depth -= arity(node.op) - 1
        a = stack + depth - 1
        if (purpose != NODES) & (node.op == Op.MUL) & (_absorbs(a, b) | _absorbs(b, a)):
            if _absorbs(a, b):
                a.scale, a.node, a.constant = b.scale, b.node, b.constant
            else:
                a.source, a.slot = b.source, b.slot
            continue
        if node.op == Op.POW:
            step.op, step.slot, step.varies, step.a = TAKE_LOGS, 0 if purpose == VALUES else slots, varies(a), a[0]
            step += 1
            slots += 0 if purpose == VALUES else 2
        step.op, step.slot, step.varies, step.a, step.b = node.op, slots, varies(a) | varies(b), a[0], b[0]
        if vacancies:
            vacancies -= 1
            step.slot = vacant[vacancies]
        else:
            slots += 1
        if purpose == VALUES:
            vacant[vacancies] = a.slot
            vacancies += a.source == FIXED
            vacant[vacancies] = b.slot
            vacancies += (b.source == FIXED) & (a != b)
        else:
            slots += _is_wave(node.op)
        a[0] = Operand(1, VARYING if step.varies else FIXED, step.slot, i, -1)
        step += 1
    if depth != 1:
        machine.fault = BAD_TREE
        return False
    machine.length, machine.result = step - machine.steps, stack[0]
    machine.slots, machine.constants = slots, constants
    return _lay_tape(machine, purpose)


cdef inline bint _lay_tape(Machine* machine, Purpose purpose) noexcept nogil:
    # A fit keeps every block's results unless they would flood the cache: then they are computed again instead.
    cdef size_t one_block = <size_t> machine.slots * machine.rows, blocks = machine.batch.table.blocks
    cdef bint kept = purpose == FITTING and one_block * blocks * sizeof(real) <= 1 << 22
    machine.tape_stride, machine.taped = one_block if kept else 0, False
    machine.tape = <real*> reserve(machine, &machine.tape_memory, one_block * (blocks if kept else 1) * sizeof(real))
    return machine.tape != NULL


cdef inline real* place(Machine* machine, int source, Py_ssize_t slot) noexcept nogil:
    return machine.base[source] + slot * machine.rows


cdef inline Scaled read(Machine* machine, const Operand* operand) noexcept nogil:
    return Scaled(place(machine, operand.source, operand.slot), operand.scale)


cdef inline void _seek(Machine* machine, Py_ssize_t block) noexcept nogil:
    cdef Table* table = &machine.batch.table
    machine.base[COLUMNS] = <real*> table.cells + block * (FIRST_VARIABLE + table.variables) * machine.rows
    machine.base[FIXED] = machine.base[VARYING] = machine.tape + block * machine.tape_stride


cdef inline real* _logs(Machine* machine, Step* step) noexcept nogil:
    return place(machine, FIXED, (step - 1).slot if step.op == Op.POW else 0)


cdef Scaled forward(Machine* machine, Py_ssize_t block) noexcept nogil:
    """The tree's values on a block. Once the tape is whole, only what depends on a fitted constant is computed."""
    cdef Step* step
    cdef real* out
    cdef int k
    _seek(machine, block)
    for k in range(machine.length):
        step = machine.steps + k
        if machine.taped and not step.varies:
            continue
        out = place(machine, FIXED, step.slot)
        if step.op == TAKE_LOGS:
            take_logs(machine.rows, out, read(machine, &step.a))
        elif machine.purpose != VALUES and _is_wave(step.op):
            take_wave(step.op, machine.rows, out, read(machine, &step.a))
        else:
            apply(
                step.op, machine.rows, out, read(machine, &step.a), read(machine, &step.b), _logs(machine, step),
                <real> machine.batch.protection,
            )
    return read(machine, &machine.result)


cdef inline Scaled recall(Machine* machine, Py_ssize_t block) noexcept nogil:
    """`forward` once more, with the same constants."""
    if machine.tape_stride == 0 and machine.batch.table.blocks > 1:
        return forward(machine, block)
    _seek(machine, block)
    return read(machine, &machine.result)


cdef Scaled backward(Machine* machine, Step* step, bint second, Scaled above, real* out) noexcept nogil:
    """The tree's derivative by an argument of `step`, from that by its result; `out` may be used to hold it."""
    if step.op == Op.ADD or step.op == Op.SUB or step.op == Op.NEG:
        return Scaled(above.values, -above.scale if step.op == Op.NEG or step.op == Op.SUB and second else above.scale)
    cdef Scaled a = read(machine, &step.a), b = read(machine, &step.b)
    cdef real* helper = place(machine, FIXED, step.slot + 1) if _is_wave(step.op) else _logs(machine, step)
    cdef real protection = <real> machine.batch.protection
    if step.op == Op.MUL and above.values == machine.base[ONES] and magnitude(above.scale) == <real> 1:
        return Scaled(a.values, above.scale * a.scale) if second else Scaled(b.values, above.scale * b.scale)
    chain(step.op, second, machine.rows, out, above, a, b, place(machine, FIXED, step.slot), helper, protection)
    return Scaled(out, 1)
