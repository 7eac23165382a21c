"""The alert rules name only what the server reports."""

import re

from test_mixed_soak import UNIFORM

from tools import ROOT


def test_the_rules_name_real_metrics(serve):
    server = serve()
    server.sql("CREATE SCHEMA s")
    server.sql(f"CREATE TABLE s.t (id BIGINT) TBLPROPERTIES ({UNIFORM})")
    server.catalog().load_table("s.t")
    reported = server.request("/metrics").body.decode()
    rules = (ROOT / "packaging/alerts.yml").read_text()
    names = set(re.findall(r"tarn_\w+", rules))
    assert names
    assert names <= set(re.findall(r"^tarn_\w+", reported, re.M))
    routes = re.search(r'route=~"(.*?)"', rules)[1].split("|")
    assert set(routes) <= set(re.findall(r'route="(.*?)"', reported))
