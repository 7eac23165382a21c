"""Photograph each page of the console, light and dark: python -m tools.screenshots FOLDER."""

import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page

from tools.browser import open_console, settle, sign_in, start_browser
from tools.program import Server, Tarn

ORDERS = """
    SELECT id AS order_id, id * 7919 % 500 AS customer_id,
    element_at(array('east', 'north', 'west'), CAST(id % 3 + 1 AS INT)) AS region,
    CAST(id * 37 % 9000 / 100 AS DECIMAL(9, 2)) AS amount
    FROM range({}, {})"""
SETUP = f"""
    CREATE CATALOG prod; CREATE SCHEMA prod.bronze; CREATE SCHEMA prod.gold;
    CREATE TABLE prod.bronze.order_events AS {ORDERS.format(0, 2_000_000)};
    CREATE TABLE prod.bronze.refunds USING iceberg AS {ORDERS.format(0, 100)};
    CREATE TABLE prod.gold.orders (order_id BIGINT COMMENT 'Unique across regions',
      customer_id BIGINT, region STRING, amount DECIMAL(9, 2) COMMENT 'In euros, without tax')
      CLUSTER BY (region) COMMENT 'One row for each order that was paid.';
    ALTER TABLE prod.gold.orders START PUBLISHING;
    ALTER TABLE prod.bronze.order_events START PUBLISHING;
    INSERT INTO prod.gold.orders SELECT * FROM prod.bronze.order_events
      WHERE order_id NOT IN (SELECT order_id FROM prod.bronze.refunds);
    CREATE TABLE prod.gold.revenue AS
      SELECT region, sum(amount) AS total FROM prod.gold.orders GROUP BY 1;
    CREATE TABLE prod.gold.customers USING iceberg AS
      SELECT DISTINCT customer_id FROM prod.gold.orders;
    CREATE TABLE prod.bronze.orders_2019 AS {ORDERS.format(0, 100)};
    ALTER TABLE prod.bronze.orders_2019 START PUBLISHING;
    CREATE SERVICE PRINCIPAL trino; CREATE GROUP analysts;
    GRANT USE CATALOG ON CATALOG prod TO trino;
    GRANT USE SCHEMA, SELECT ON SCHEMA prod.gold TO analysts;
    GRANT SELECT ON TABLE prod.gold.orders TO trino"""
KINDS = """
    CREATE VOLUME prod.bronze.landing COMMENT 'What the shops upload.';
    CREATE STREAMING TABLE prod.bronze.large_orders SCHEDULE EVERY 1 HOURS
      AS SELECT * FROM STREAM prod.bronze.refunds WHERE amount > 20;
    CREATE MATERIALIZED VIEW prod.gold.top_region
      AS SELECT * FROM prod.gold.revenue ORDER BY total DESC LIMIT 1;
    CREATE VIEW prod.gold.eastern AS SELECT * FROM prod.gold.orders WHERE region = 'east';
    ALTER TABLE prod.gold.customers
      SET TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'delta');
    CREATE EXTERNAL LOCATION lake URL '{lake}';
    ALTER TABLE prod.gold.revenue SET TBLPROPERTIES (
      'delta.universalFormat.enabledFormats' = 'compatibility',
      'delta.universalFormat.compatibility.location' = '{lake}/revenue');
    CREATE CONNECTION partner TYPE ICEBERG_REST
      OPTIONS (uri '{remote.rest_uri}', warehouse 'main', token '{remote.token}');
    CREATE FOREIGN CATALOG partner USING CONNECTION partner
      OPTIONS (authorized_paths '{lake}/partner', storage_root '{lake}/copies')"""
TABS = ["schema", "history", "publishing", "storage", "access", "lineage", "connect"]
PAGES = {name: name for name in ("sql", "jobs", "audit", "unread")}
PAGES |= {"overview": "", "browse": "browse/prod/gold"}
PAGES |= {tab: f"table/{tab}/prod/gold/orders" for tab in TABS}
PAGES |= {
    "volume": "volume//prod/bronze/landing",
    "streaming-table": "table/refresh/prod/bronze/large_orders",
    "materialized-view": "table/refresh/prod/gold/top_region",
    "view": "table/schema/prod/gold/eastern",
    "as-delta": "table/publishing/prod/gold/customers",
    "copy": "table/publishing/prod/gold/revenue",
    "foreign-catalog": "browse/partner",
    "foreign-table": "table/history/partner/sales/shops",
}
WHILE_DOWN = {"down-catalog": "browse/partner", "down-table": "table/schema/partner/sales/shops"}


def fill(server: Server, remote: Server, lake: str) -> None:
    remote.sql("CREATE SCHEMA sales")
    remote.sql("CREATE TABLE sales.shops USING iceberg AS SELECT id FROM range(9)")
    for statement in f"{SETUP}; {KINDS.format(lake=lake, remote=remote)}".split(";"):
        server.sql(statement)
    for name in ("2026/01.csv", "2026/02.csv", "shops.csv"):
        path = f"/api/2.0/fs/files/Volumes/prod/bronze/landing/{name}"
        server.request(path, "PUT", body=b"id\n1\n")
    for n in range(30):
        first = 2_000_000 + n * 30_000
        server.sql(f"INSERT INTO prod.gold.orders {ORDERS.format(first, first + n**3 + 1)}")
        server.sql("MSCK REPAIR TABLE prod.gold.orders SYNC METADATA")
        time.sleep(0.2)  # spreads the commits along the chart


def use(page: Page, name: str) -> None:
    if name == "access":
        page.get_by_label("Principal").fill("trino")
        page.get_by_role("button", name="Explain").click()
    if name == "sql":
        page.get_by_label("SQL").fill(
            "-- Revenue by region\nSELECT region, count(*) AS orders, sum(amount) AS total\n"
            "FROM prod.gold.orders\nWHERE amount > 10 AND region <> 'south'\nGROUP BY region;"
        )
        page.get_by_role("button", name="Run").click()


def photograph(page: Page, folder: Path, name: str) -> None:
    page.emulate_media(color_scheme="light")
    page.screenshot(path=folder / f"{name}-light.png")
    page.emulate_media(color_scheme="dark")
    page.screenshot(path=folder / f"{name}-dark.png")


def tour(page: Page, server: Server, folder: Path, pages: dict[str, str]) -> None:
    for name, address in pages.items():
        page.goto(f"{server.url}/#/{address}")
        page.reload()
        settle(page)
        use(page, name)
        settle(page)
        photograph(page, folder, name)


def main(folder: Path, scratch: Path) -> None:
    for name in ("own", "remote", "lake"):
        (scratch / name).mkdir()
    lake = (scratch / "lake").as_uri()
    with (
        Tarn().serve(scratch / "own", "--maintenance-interval", "2s") as server,
        start_browser() as browser,
    ):
        page = open_console(browser, server)
        photograph(page, folder, "sign-in")
        with Tarn().serve(scratch / "remote", "--storage", f"{lake}/partner") as remote:
            fill(server, remote, lake)
            sign_in(page, server.token)
            settle(page)
            tour(page, server, folder, PAGES)
        tour(page, server, folder, WHILE_DOWN)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
