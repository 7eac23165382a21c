"""The options. Only here does pytest find them before it takes a value for a test's path."""

from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="give soak tests more seeds and steps")
    parser.addoption("--minutes", type=float, help="how long the mixed soak runs")
    parser.addoption("--trino", action="store_true", help="have Trino read every table too")
    parser.addoption("--postgres", action="store_true", help="serve from PostgreSQL, not SQLite")
    parser.addoption("--seed", type=int, default=1, help="the first seed of each soak test")
    parser.addoption("--openapi", type=Path, help="Iceberg's rest-catalog-open-api.yaml")
