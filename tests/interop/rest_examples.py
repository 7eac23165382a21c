"""A valid request for each Iceberg REST operation, and for each update and requirement.

They apply to a namespace in which `prepare` has made the table `t` and the view `v`.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from tools.program import REST_PATH

UUID = "5f819b4e-7a0c-4c0e-9d55-0c1d2e3f4a5b"
NOW_MS = 1_700_000_000_000
NAMESPACE = "/namespaces/{namespace}"
TABLE, VIEW = NAMESPACE + "/tables/{table}", NAMESPACE + "/views/{view}"


@dataclass
class Request:
    method: str
    route: str
    body: Any = None
    query: str = ""
    names: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)

    def send(self, server):
        path = f"{REST_PATH}/v1/catalogs/main{self.route.format(**self.names)}?{self.query}"
        body = self.body if isinstance(self.body, bytes | None) else json.dumps(self.body).encode()
        headers = {"Authorization": f"Bearer {server.token}", **self.headers}
        return server.request(path, self.method, headers, body)


def column(id, name, type, required=False, **more):
    return {"id": id, "name": name, "type": type, "required": required, **more}


def schema(*more):
    tags = {"type": "list", "element-id": 5, "element": "string", "element-required": False}
    sums = {"type": "map", "key-id": 6, "key": "uuid", "value-id": 7, "value": "decimal(9, 2)"}
    columns = [
        column(1, "id", "long", required=True),
        column(2, "at", "timestamptz", doc="when"),
        column(3, "tags", tags),
        column(4, "sums", sums | {"value-required": True}),
    ]
    return {
        "type": "struct",
        "schema-id": 0,
        "identifier-field-ids": [1],
        "fields": [*columns, *more],
    }


def spec(transform, source_id, field_id):
    part = {"source-id": source_id, "field-id": field_id, "name": "part", "transform": transform}
    return {"spec-id": 0, "fields": [part]}


def order(transform):
    key = {"source-id": 1, "transform": transform, "direction": "asc", "null-order": "nulls-last"}
    return {"order-id": 1, "fields": [key]}


def version(sql):
    return {
        "version-id": 1,
        "timestamp-ms": NOW_MS,
        "schema-id": -1,
        "summary": {"engine-name": "test"},
        "default-catalog": "tarn",
        "default-namespace": ["ns"],
        "representations": [{"type": "sql", "sql": sql, "dialect": "spark"}],
    }


def update(action, **members):
    return {"action": action} | {key.replace("_", "-"): value for key, value in members.items()}


def append(id):
    snapshot = {
        "snapshot-id": id,
        "parent-snapshot-id": id - 1 or None,
        "sequence-number": id,
        "timestamp-ms": NOW_MS + id,
        "manifest-list": f"snap-{id}.avro",
        "summary": {"operation": "append"},
        "schema-id": 0,
        "first-row-id": 10 * id,
        "added-rows": 10,
    }
    main = update("set-snapshot-ref", ref_name="main", type="branch", snapshot_id=id)
    return [update("add-snapshot", snapshot=snapshot), main | {"min-snapshots-to-keep": 2}]


def commit(updates, requirements=()):
    return {"requirements": list(requirements), "updates": updates}


def table_commits():
    file = {"snapshot-id": 2, "statistics-path": "s.stats", "file-size-in-bytes": 99}
    blob = {"type": "apache-datasketches-theta-v1", "snapshot-id": 2, "sequence-number": 2}
    blob |= {"fields": [1], "properties": {"ndv": "1"}}
    statistics = file | {"file-footer-size-in-bytes": 9, "blob-metadata": [blob]}
    key = {"key-id": "k", "encrypted-key-metadata": "a2V5", "encrypted-by-id": "root"}
    added = column(8, "n", "int", **{"initial-default": 1, "write-default": 2})
    ids = {"last-assigned-field-id": 7, "current-schema-id": 0, "default-spec-id": 0}
    ids |= {"last-assigned-partition-id": 1000, "default-sort-order-id": 1}
    requirements = [{"type": f"assert-{name}", name: id} for name, id in ids.items()]
    requirements += [
        {"type": "assert-table-uuid", "uuid": UUID},
        {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": 2},
    ]
    changes = [
        [update("add-schema", schema=schema(added)), update("set-current-schema", schema_id=-1)],
        [
            update("add-spec", spec=spec("bucket[4]", 1, 1001)),
            update("set-default-spec", spec_id=-1),
            update("remove-partition-specs", spec_ids=[0]),
        ],
        [
            update("add-sort-order", sort_order=order("truncate[4]")),
            update("set-default-sort-order", sort_order_id=-1),
        ],
        [update("add-schema", schema=schema(added)), update("remove-schemas", schema_ids=[1])],
        [
            update("set-snapshot-ref", ref_name="v1", type="tag", snapshot_id=2, max_ref_age_ms=9),
            update("remove-snapshot-ref", ref_name="main"),
            update("remove-snapshots", snapshot_ids=[1]),
        ],
        [
            update("set-properties", updates={"write.metadata.previous-versions-max": "1"}),
            update("remove-properties", removals=["owner"]),
        ],
        [
            update("set-statistics", statistics=statistics),
            update("remove-statistics", snapshot_id=1),
            update("set-partition-statistics", partition_statistics=file),
            update("remove-partition-statistics", snapshot_id=1),
        ],
        [
            update("add-encryption-key", encryption_key=key),
            update("remove-encryption-key", key_id="old"),
        ],
    ]
    return [commit(append(3), requirements), *map(commit, changes)]


def creation(location):
    """Ends a staged creation, with two snapshots."""
    updates = [
        update("assign-uuid", uuid=UUID),
        update("upgrade-format-version", format_version=3),
        update("add-schema", schema=schema()),
        update("set-current-schema", schema_id=-1),
        update("add-spec", spec=spec("day", 2, 1000)),
        update("set-default-spec", spec_id=-1),
        update("add-sort-order", sort_order=order("identity")),
        update("set-default-sort-order", sort_order_id=-1),
        update("set-location", location=location),
    ]
    return commit([*updates, *append(1), *append(2)], [{"type": "assert-create"}])


def new_view(name):
    return {"name": name, "schema": schema(), "view-version": version("SELECT 1"), "properties": {}}


def prepare(server, space):
    """Makes the namespace `space`, and returns a request of each kind for it."""
    names = {"namespace": space, "table": "t", "view": "v"}
    folder = f"file://{server.home}/storage/{space}"

    def do(method, route, body=None, **other_names):
        reply = Request(method, route, body, names=names | other_names).send(server)
        assert reply.status < 300, reply.body
        return reply

    def identifier(name):
        return {"namespace": [space], "name": name}

    def registration(created):
        return {"name": "new", "metadata-location": created.json()["metadata-location"]}

    do("POST", "/namespaces", {"namespace": [space]})
    do("POST", "/namespaces", {"namespace": [space, "empty"]})
    do("POST", TABLE, creation(f"{folder}/t"))
    do("POST", NAMESPACE + "/views", new_view("v"))
    old_table = registration(do("POST", TABLE, creation(f"{folder}/old"), table="old"))
    do("DELETE", TABLE, table="old")
    old_view = registration(do("POST", NAMESPACE + "/views", new_view("old")))
    do("DELETE", VIEW, view="old")

    new_table = {"name": "new", "location": f"{folder}/new", "schema": schema()}
    new_table |= {"partition-spec": spec("hour", 2, 1000), "write-order": order("identity")}
    new_table |= {"stage-create": False, "properties": {"format-version": "1"}}
    replacement = [
        update("add-schema", schema=schema(column(8, "n", "int"))),
        update("add-view-version", view_version=version("SELECT 2")),
        update("set-current-view-version", view_version_id=-1),
    ]
    changes = [
        {"identifier": identifier("t")} | commit(append(3)),
        {"identifier": identifier("new")} | creation(f"{folder}/new"),
    ]
    report = {"report-type": "commit-report", "table-name": "t", "operation": "append"}
    report |= {"snapshot-id": 2, "sequence-number": 2, "metrics": {}}
    # The snapshots' files do not exist, so the scan is of nothing.
    scan = {"start-snapshot-id": 2, "end-snapshot-id": 2, "stats-fields": ["id"], "select": ["id"]}
    scan["filter"] = {"type": "not", "child": {"type": "in", "term": "id", "values": [1, 2]}}
    paging = "pageToken=&pageSize=1"
    requests = [
        ("GET", "/namespaces", None, f"parent={space}&{paging}"),
        ("POST", "/namespaces", {"namespace": [space, "new"], "properties": {"a": "b"}}),
        ("POST", NAMESPACE + "/properties", {"removals": ["a"], "updates": {"b": "c"}}),
        ("GET", NAMESPACE + "/tables", None, paging),
        ("GET", NAMESPACE + "/views", None, paging),
        ("POST", NAMESPACE + "/tables", new_table),
        ("POST", NAMESPACE + "/views", new_view("new")),
        ("POST", NAMESPACE + "/register", old_table | {"overwrite": True}),
        ("POST", NAMESPACE + "/register-view", old_view),
        ("POST", "/tables/rename", {"source": identifier("t"), "destination": identifier("new")}),
        ("POST", "/views/rename", {"source": identifier("v"), "destination": identifier("new")}),
        ("POST", "/transactions/commit", {"table-changes": changes}),
        ("GET", TABLE, None, "snapshots=refs"),
        ("DELETE", TABLE, None, "purgeRequested=True"),
        ("POST", TABLE + "/metrics", report),
        ("POST", TABLE + "/plan", scan),
        ("POST", TABLE + "/unregister"),
        ("GET", TABLE + "/credentials"),
        ("POST", VIEW, commit(replacement)),
        ("DELETE", VIEW),
        *(("POST", TABLE, body) for body in table_commits()),
        *(("GET", route) for route in (NAMESPACE, VIEW)),
        *(("HEAD", route) for route in (NAMESPACE, TABLE, VIEW)),
    ]
    return [
        *(Request(*request, names=dict(names)) for request in requests),
        Request("DELETE", NAMESPACE, names=names | {"namespace": f"{space}%1Fempty"}),
    ]
