"""delta-rs on uc:// names, in a process of its own.

Version 1.6.6 may deadlock the first time that any catalog gives it credentials: it registers its
stores in a sharded map while it holds one shard's lock. A process that got past that is sound.
"""

import contextlib
import itertools
import multiprocessing

from deltalake import DeltaTable, write_deltalake


def version(url, options):
    return DeltaTable(url, storage_options=options).version()


def rows(url, options):
    table = DeltaTable(url, storage_options=options).to_pyarrow_table()
    return sorted(tuple(row.values()) for row in table.to_pylist())


def append(url, options, table):
    write_deltalake(url, table, mode="append", storage_options=options)


def delete(url, options, condition):
    DeltaTable(url, storage_options=options).delete(condition)


def attempt(work, *args):
    """Rust's exceptions cannot all be pickled."""
    try:
        return work(*args)
    except Exception as error:
        raise RuntimeError(str(error)) from None


@contextlib.contextmanager
def sound_process(url, options):
    """Gives run(work, *args). Giving up on a process that was only slow costs nothing but time."""
    for tries in itertools.count():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(attempt, [int])  # it has started
            try:
                pool.apply_async(attempt, [version, url, options]).get(0.3 * 1.1**tries)
            except multiprocessing.TimeoutError:
                continue
            yield lambda *call, pool=pool: pool.apply(attempt, call)
            return
