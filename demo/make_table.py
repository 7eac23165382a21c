"""Write demo/table, the Delta table that is built into `tarn demo`, with delta-rs.

.tools/test/bin/python demo/make_table.py
"""

import datetime as dt
import random
import shutil
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
from deltalake import write_deltalake

TABLE = Path(__file__).parent / "table"
ORDERS_A_DAY = 30
REGIONS = ["americas", "asia", "europe"]
PRICES = {"compass": "24.50", "lantern": "39.90", "map": "9.95", "rope": "18.00", "tent": "249.00"}
SCHEMA = pa.schema(
    {
        "order_id": pa.int64(),
        "ordered_at": pa.timestamp("us", "UTC"),
        "product": pa.string(),
        "quantity": pa.int32(),
        "amount": pa.decimal128(10, 2),
        "region": pa.string(),
    }
)


def orders(day: int) -> pa.Table:
    rng = random.Random(day)
    opening = dt.datetime(2026, 6, 1 + day, 8, tzinfo=dt.UTC)
    rows = []
    for number in range(ORDERS_A_DAY):
        product, quantity = rng.choice(list(PRICES)), rng.randint(1, 4)
        rows.append(
            {
                "order_id": 1 + day * ORDERS_A_DAY + number,
                "ordered_at": opening + dt.timedelta(seconds=number * 1200 + rng.randrange(1200)),
                "product": product,
                "quantity": quantity,
                "amount": Decimal(PRICES[product]) * quantity,
                "region": rng.choice(REGIONS),
            }
        )
    return pa.Table.from_pylist(rows, SCHEMA)


def main() -> None:
    shutil.rmtree(TABLE, ignore_errors=True)
    write_deltalake(TABLE, orders(0), partition_by=["region"], name="orders")
    write_deltalake(TABLE, orders(1), mode="append")
    write_deltalake(TABLE, orders(2), mode="append")


if __name__ == "__main__":
    main()
