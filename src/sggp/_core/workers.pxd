# One range of a job. It may run on any thread, and must give the same result however the job is cut.
ctypedef void (*Loop)(void* context, Py_ssize_t first, Py_ssize_t last) noexcept nogil

cdef struct Crew


cdef class Workers:
    cdef readonly int threads
    cdef public double deadline
    cdef Crew* crew
    cdef int cancelled
    cdef int abandoned           # some loop of the present job was told to stop
    cdef object error            # what a signal handler or a callback raised meanwhile
    cdef bint busy
    cdef unsigned long caller    # the thread that looks for signals
    cdef double next_signal_check

    # Whether a loop should return at once; `run` or `split` then raises the reason. Costs about 30 ns.
    cdef bint stopped(self) noexcept nogil

    # `split` for a C loop: no thread needs the GIL, so the hand-over takes about a microsecond.
    cdef int run(self, Loop loop, void* context, Py_ssize_t count, double cost) except -1

    cdef int _run(self, Loop loop, void* context, Py_ssize_t count, double cost, double grain) except -1
    cdef void _fail(self, error) noexcept
