# What Cython cannot say about vectors, and the sums that a compiler may not reorder by itself.

cdef extern from * nogil:
    """
    #if defined(__AVX512F__)
      #define VECTOR_BYTES 64
    #elif defined(__AVX2__)
      #define VECTOR_BYTES 32
    #else
      #define VECTOR_BYTES 16
    #endif
    #if defined(__AVX2__) || defined(__aarch64__) || defined(_M_ARM64) || defined(__FP_FAST_FMA)
      #define HAS_FMA 1
    #else
      #define HAS_FMA 0
    #endif
    #if defined(__GNUC__) || defined(__clang__)
      typedef real Reals __attribute__((vector_size(VECTOR_BYTES), may_alias));
      typedef double Doubles __attribute__((vector_size(VECTOR_BYTES), may_alias));
    #else
      typedef real Reals;
      typedef double Doubles;
    #endif
    typedef real* __restrict RealsOut;
    typedef double* __restrict DoublesOut;
    #define SINGLE (sizeof(real) == 4)
    static const Reals NO_REALS;
    static const Doubles NO_DOUBLES;
    """
    const bint HAS_FMA
    const bint SINGLE
    ctypedef real Reals            # a register's worth, with arithmetic lane by lane
    ctypedef double Doubles
    const Reals NO_REALS
    const Doubles NO_DOUBLES
    ctypedef real* RealsOut        # memory that no other argument of the function points to
    ctypedef double* DoublesOut

cdef enum:
    TILE = 3    # products of three columns by three fill the sixteen registers of AVX2


cdef inline int whole(int rows) noexcept nogil:
    """`rows` itself, in a form that shows the compiler that a loop needs no remainder."""
    return rows & -GRANULE


cdef inline double _total(Doubles sums) noexcept nogil:
    cdef double* lane = <double*> &sums
    cdef double total = lane[0]
    cdef size_t k
    for k in range(1, sizeof(Doubles) // sizeof(double)):
        total += lane[k]
    return total


cdef inline double squared_distance(
    int rows, const real* values, real scale, const real* target, const real* root_weight
) noexcept nogil:
    """The weighted sum of squares of `scale * values - target`, in the precision of `real`."""
    cdef Reals residual, sums = NO_REALS
    cdef size_t i, lanes = sizeof(Reals) // sizeof(real)
    for i in range(whole(rows) // lanes):
        residual = ((<Reals*> values)[i] * scale - (<Reals*> target)[i]) * (<Reals*> root_weight)[i]
        sums += residual * residual
    cdef double total = 0
    for i in range(lanes):
        total += (<real*> &sums)[i]
    return total


cdef inline void _add_tile(
    int rows, const double* left, const double* right, bint diagonal, double* products, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t i, j, k, length = whole(rows) // (sizeof(Doubles) // sizeof(double))
    cdef Doubles[TILE][TILE] sums
    for j in range(TILE):
        for k in range(TILE):
            sums[j][k] = NO_DOUBLES
    for i in range(length):
        for j in range(TILE):
            for k in range(TILE):
                sums[j][k] += (<Doubles*> left)[j * length + i] * (<Doubles*> right)[k * length + i]
    for j in range(TILE):
        for k in range(TILE):
            if k <= j or not diagonal:
                products[j * stride + k] += _total(sums[j][k])


cdef void add_products(int rows, const double* columns, Py_ssize_t count, double* products) noexcept nogil:
    """Add the columns' inner products to the lower triangle of `products`; `count` is a multiple of TILE."""
    cdef Py_ssize_t j, k, tile = TILE * rows
    for j in range(count // TILE):
        for k in range(j):
            _add_tile(rows, columns + j * tile, columns + k * tile, False, products + TILE * (j * count + k), count)
        _add_tile(rows, columns + j * tile, columns + j * tile, True, products + TILE * (j * count + j), count)
