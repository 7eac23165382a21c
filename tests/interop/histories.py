"""What clients saw of a cluster, and the rules that it must keep. A check lists its faults."""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, pairwise


@dataclass(frozen=True)
class Write:
    began: float
    ended: float
    id: int
    outcome: str  # "acknowledged", "refused" or "unknown"
    parent: int | None = None  # what the writer took for the head, if it had to say


@dataclass(frozen=True)
class Read:
    began: float
    ended: float
    seen: frozenset[int]  # the ids of the writes that it showed


def check_table(order, writes, reads):
    """`order` is the table's own account of its commits, as ids, oldest first."""
    place = {id: at for at, id in enumerate(order, 1)}
    parents = dict(zip(order, [None, *order], strict=False))
    faults = [f"{id} was committed twice" for id, count in Counter(order).items() if count > 1]
    faults += [f"nobody wrote {id}" for id in place.keys() - {write.id for write in writes}]
    spans = []  # when something happened, and how many commits it showed or made
    for write in writes:
        if write.id not in place:
            if write.outcome == "acknowledged":
                faults.append(f"the acknowledged commit {write.id} is lost")
            continue
        if write.outcome == "refused":
            faults.append(f"the refused commit {write.id} landed")
        if write.parent is not None and write.parent != (parents[write.id] or 0):
            faults.append(f"{write.id} does not follow its parent")
        ended = write.ended if write.outcome == "acknowledged" else float("inf")
        spans.append((write.began, ended, place[write.id], 1))
    for read in reads:
        if read.seen != set(order[: len(read.seen)]):
            faults.append("a read showed a state that the table was never in")
        spans.append((read.began, read.ended, len(read.seen), 0))

    # Whatever began after something had ended must come after it in the order.
    events = sorted([(s[0], 0, s) for s in spans] + [(s[1], 1, s) for s in spans])
    known = accumulate((span[2] * is_end for _, is_end, span in events), max)
    for (_, is_end, (_, _, count, added)), least in zip(events, known, strict=True):
        if not is_end and count - added < least:
            faults.append(f"a request went back from commit {least} to {count - added}")
    return faults


@dataclass(frozen=True)
class Probe:
    """A load, between an acknowledged GRANT or REVOKE and the start of the next."""

    after: str
    status: int


def check_access(probes):
    wrong = {"GRANT": (401, 403, 404), "REVOKE": (200,)}
    return [f"{p.status} after a {p.after}" for p in probes if p.status in wrong[p.after]]


def check_jobs(steps, removed_files):
    """`steps` are (job, state, lease) as each was stored. The files are those of all rewrites."""
    faults = [f"{path} was rewritten twice" for path, n in Counter(removed_files).items() if n > 1]
    for job in {step[0] for step in steps}:
        own = [step[1:] for step in steps if step[0] == job]
        for (state, lease), (next_state, next_lease) in pairwise(own):
            if state in ("succeeded", "failed"):
                faults.append(f"the job {job} went on after it had ended")
            elif next_state != "running" and next_lease != lease:
                faults.append(f"the job {job} was ended by an earlier holder")
    return faults
