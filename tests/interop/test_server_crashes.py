"""Sixteen writers commit to one table while the server is killed again and again."""

import http.client
import itertools
import json
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools.processes import wait_for
from tools.program import Tarn

from api import Api, path_of
from tables import local

WRITERS = 16


class Writers:
    """Half append snapshots as engines do, and give up on one whose answer is lost. The others
    commit with no requirement and repeat their key, so only the server keeps that to one effect."""

    def __init__(self, api):
        self.api, self.stopping = api, threading.Event()
        self.acknowledged, self.refused, self.lost_answers = set(), set(), []

    def send(self, *request, **options):
        """Returns None if the server died first."""
        try:
            reply = self.api.send(*request, **options)
        except (OSError, http.client.HTTPException) as error:
            if not isinstance(error, ConnectionRefusedError):
                self.lost_answers.append(request[0])
            time.sleep(0.02)
            return None
        assert reply.status in (200, 409), reply.body
        return reply

    def insist(self, *request, **options):
        return wait_for(lambda: self.send(*request, **options), "an answer", 60)

    def append(self, mark):
        metadata = self.insist("GET", path_of("n.t") + "?snapshots=refs").json()["metadata"]
        parent = metadata.get("refs", {}).get("main", {}).get("snapshot-id")
        snapshot = {
            "snapshot-id": mark,
            "parent-snapshot-id": parent,
            "sequence-number": metadata["last-sequence-number"] + 1,
            "timestamp-ms": time.time_ns() // 10**6,
            "manifest-list": f"{metadata['location']}/{mark}.avro",
            "summary": {"operation": "append"},
        }
        move = {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch"}
        commit = {
            "requirements": [
                {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": parent}
            ],
            "updates": [
                {"action": "add-snapshot", "snapshot": snapshot},
                {**move, "snapshot-id": mark},
            ],
        }
        return self.send("POST", path_of("n.t"), commit)

    def stamp(self, mark):
        update = {"action": "set-properties", "updates": {"mark": str(mark)}}
        key = {"Idempotency-Key": str(uuid.uuid4())}
        return self.insist("POST", path_of("n.t"), {"requirements": [], "updates": [update]}, key)

    def write(self, writer):
        for mark in itertools.count(WRITERS + writer, WRITERS):
            if self.stopping.wait(0.01):
                return
            if reply := (self.append if writer % 2 else self.stamp)(mark):
                (self.acknowledged if reply.status == 200 else self.refused).add(mark)


def applied_marks(location):
    """One for each commit, from the chain of metadata files that ends at `location`."""
    marks, after = [], json.loads(local(location).read_text())
    while after.get("metadata-log"):
        before = json.loads(local(after["metadata-log"][-1]["metadata-file"]).read_text())
        if after["last-sequence-number"] == before["last-sequence-number"]:
            marks.append(int(after["properties"]["mark"]))
        else:
            assert after["snapshots"][:-1] == before.get("snapshots", [])
            marks.append(after["current-snapshot-id"])
        after = before
    return marks


@pytest.mark.soak
def test_no_acknowledged_commit_is_lost_or_applied_twice(tmp_path, seed, scale):
    rng, server = random.Random(seed), Tarn().serve(tmp_path)
    writers = Writers(Api(server))
    with ThreadPoolExecutor(WRITERS) as pool:
        try:
            writers.api.create_namespace("n")
            writers.api.create("n.t", properties={"write.metadata.previous-versions-max": "1"})
            running = [pool.submit(writers.write, writer) for writer in range(WRITERS)]
            for _ in range(10 * scale):
                enough = len(writers.acknowledged) + rng.randint(1, 40)
                wait_for(lambda enough=enough: len(writers.acknowledged) >= enough, "commits")
                server.kill()
                server = Tarn().serve(tmp_path)
                writers.api = Api(server)
            writers.stopping.set()
            for writer in running:
                writer.result()
            marks = applied_marks(writers.api.load("n.t")["metadata-location"])
        finally:
            writers.stopping.set()
            server.stop()

    assert len(marks) == len(set(marks))
    assert writers.acknowledged <= set(marks)
    assert not writers.refused & set(marks)
    assert {mark % 2 for mark in marks} == {0, 1}
    assert "POST" in writers.lost_answers, "no kill struck a commit"
