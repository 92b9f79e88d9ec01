"""The calling convention.

A cluster is `int f(int64 *context, void **buffers, int64 *sizes)`. It gives 0, or one more than the number of the
check that failed. `buffers[0]` is the arena. A kernel is `void k(void **arguments, int64 first_task, int64 end_task)`.
"""

# Words of the context.
PARALLEL_FOR = 0  # void (*)(pool, kernel, arguments, tasks)
POOL = 1
FAILED = 2  # set by a check, and cleared by the caller
FAILED_VALUES = 3  # the offending values, each in the low bytes of a word
MOST_FAILED_VALUES = 13
CONTEXT_WORDS = FAILED_VALUES + MOST_FAILED_VALUES

# A kernel's arguments.
CONTEXT_ARGUMENT = 0
SIZES_ARGUMENT = 1
FIRST_BUFFER_ARGUMENT = 2
