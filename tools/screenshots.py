"""Photograph each page of the console, light and dark: python -m tools.screenshots FOLDER."""

import sys
import tempfile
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
    CREATE SERVICE PRINCIPAL trino; CREATE GROUP analysts;
    GRANT USE CATALOG ON CATALOG prod TO trino;
    GRANT USE SCHEMA, SELECT ON SCHEMA prod.gold TO analysts;
    GRANT SELECT ON TABLE prod.gold.orders TO trino"""
TABS = ["schema", "history", "publishing", "storage", "access", "lineage", "connect"]
PAGES = {name: name for name in ("sql", "jobs", "audit", "unread")}
PAGES |= {"overview": "", "browse": "browse/prod/gold"}
PAGES |= {tab: f"table/{tab}/prod/gold/orders" for tab in TABS}


def fill(server: Server) -> None:
    for statement in SETUP.split(";"):
        server.sql(statement)
    for n in range(30):
        first = 2_000_000 + n * 30_000
        server.sql(f"INSERT INTO prod.gold.orders {ORDERS.format(first, first + n**3 + 1)}")
        server.sql("MSCK REPAIR TABLE prod.gold.orders SYNC METADATA")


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


def main(folder: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        Tarn().serve(Path(home), "--maintenance-interval", "2s") as server,
        start_browser() as browser,
    ):
        fill(server)
        page = open_console(browser, server)
        photograph(page, folder, "sign-in")
        sign_in(page, server.token)
        settle(page)
        for name, address in PAGES.items():
            page.goto(f"{server.url}/#/{address}")
            page.reload()
            settle(page)
            use(page, name)
            settle(page)
            photograph(page, folder, name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
