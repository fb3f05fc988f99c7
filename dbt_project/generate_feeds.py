"""Writes the vendor feeds that this project reads as sources: `python generate_feeds.py --help`.

A day's rows depend only on the seed, the scale and the day. Loading again with the same first day
and a later end adds rows and changes none.
"""

import argparse
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

DAYS = 120
ORDERS_PER_DAY = 300
SIGNUPS_PER_DAY = 40
CUSTOMER_LIFETIME_DAYS = 90
WEEKDAY_RHYTHM = [1.10, 1.05, 1.00, 1.00, 0.95, 0.65, 0.70]
HOURLY_RHYTHM = np.array([2, 2, 2, 2, 2, 2, 3, 4, 5, 6, 6, 6, 6, 6, 6, 6, 6, 6, 7, 7, 6, 5, 4, 3]) / 110
IDS_PER_DAY = 10**7

# Every market pays in a dollar: country, name, region, currency, its usual rate in US dollars, share.
MARKETS = [
    ("US", "United States", "Americas", "USD", 1.00, 0.66),
    ("CA", "Canada", "Americas", "CAD", 0.73, 0.14),
    ("AU", "Australia", "Pacific", "AUD", 0.66, 0.10),
    ("NZ", "New Zealand", "Pacific", "NZD", 0.60, 0.05),
    ("SG", "Singapore", "Asia", "SGD", 0.75, 0.05),
]
COUNTRY, COUNTRY_NAME, REGION, CURRENCY, USUAL_RATE, MARKET_SHARE = map(np.array, zip(*MARKETS, strict=True))
CATEGORIES = ["cookware", "tableware", "lighting", "textiles", "garden", "storage"]
PRODUCTS = 48
STOREFRONTS = {"shopfront": 0.85, "marketplace": 0.10, "kiosk": 0.05}
PROVIDERS = {"cardline": 0.90, "walletgo": 0.07, "bankwire": 0.03}
CARRIERS = {"parcelpost": 0.55, "roadrunner": 0.30, "airbridge": 0.15}
REFUND_REASONS = {"damaged": 0.30, "changed_mind": 0.50, "late": 0.20}
MAX_DAYS_TO_DELIVER = 4

MONEY = "numeric(18, 2)"
# The first timestamp of a feed is when the event happened, in UTC. `loaded_at` is when it arrived.
COLUMNS = {
    "raw_markets": "country text, country_name text, region text, currency text",
    "raw_products": f"sku text, product_name text, category text, list_price {MONEY}",
    "raw_customers": "customer_id text, email text, country text, signed_up_at timestamp",
    # Storefronts send JSON, which lands as text: a field that one stops sending is simply NULL.
    "raw_orders": "order_id bigint, customer_id text, storefront text, status text, currency text, "
    "discount_amount text, ordered_at timestamp",
    "raw_order_items": f"order_item_id bigint, order_id bigint, sku text, quantity int, unit_price {MONEY}, "
    "added_at timestamp",
    "raw_payments": f"payment_id bigint, order_id bigint, provider text, status text, amount {MONEY}, "
    "currency text, paid_at timestamp",
    "raw_refunds": f"refund_id bigint, payment_id bigint, reason text, amount {MONEY}, refunded_at timestamp",
    "raw_fx_rates": "currency text, usd_rate numeric(12, 6), rate_date date",
    "raw_deliveries": f"delivery_id bigint, order_id bigint, carrier text, shipping_cost {MONEY}, "
    "delivered_at timestamp",
}


class Business:
    """What happened on each day. Every method gives columns by name."""

    def __init__(self, seed, scale):
        self.seed, self.scale = seed, scale
        self.prices = np.round(np.random.default_rng(seed).lognormal(3.3, 0.45, PRODUCTS)) - 0.01
        self.skus = np.array([f"SKU-{number + 1:04}" for number in range(PRODUCTS)])
        self.signups, self.sales = cache(self._signups), cache(self._sales)

    def markets(self):
        return {"country": COUNTRY, "country_name": COUNTRY_NAME, "region": REGION, "currency": CURRENCY}

    def products(self):
        categories = np.resize(CATEGORIES, PRODUCTS)
        names = [
            f"{category.title()} no. {n // len(CATEGORIES) + 1}" for n, category in enumerate(categories)
        ]
        return {"sku": self.skus, "product_name": names, "category": categories, "list_price": self.prices}

    def customers(self, day):
        numbers, markets, times = self.signups(day)
        return {
            "customer_id": _customer_ids(numbers),
            "email": np.char.add(np.char.add("customer", numbers.astype(str)), "@example.com"),
            "country": COUNTRY[markets],
            "signed_up_at": times,
        }

    def fx_rates(self, day):
        drift = 0.02 * np.sin(day.toordinal() / 17 + np.arange(len(MARKETS)))
        moves = drift + self._random(day, "fx").normal(0, 0.002, len(MARKETS))
        rates = np.where(CURRENCY == "USD", 1, USUAL_RATE * (1 + moves))
        return {
            "currency": CURRENCY,
            "usd_rate": rates.round(6),
            "rate_date": np.full(len(rates), _midnight(day)),
        }

    def refunds(self, day):
        """For payments made on `day`, up to three days later."""
        random, payments = self._random(day, "refunds"), self.sales(day)["payments"]
        chosen = (payments["status"] == "captured") & (random.random(len(payments["status"])) < 0.06)
        count = chosen.sum()
        return {
            "refund_id": _ids(day, count),
            "payment_id": payments["payment_id"][chosen],
            "reason": _pick(random, REFUND_REASONS, count),
            "amount": payments["amount"][chosen],
            "refunded_at": _times(random, day, count) + _days(random.integers(1, 4, count)),
        }

    def deliveries(self, day):
        """For orders placed on `day`."""
        random, orders = self._random(day, "deliveries"), self.sales(day)["orders"]
        shipped = orders["order_id"][orders["status"] == "completed"]
        count = len(shipped)
        waits = _days(random.integers(1, MAX_DAYS_TO_DELIVER + 1, count))
        return {
            "delivery_id": _ids(day, count),
            "order_id": shipped,
            "carrier": _pick(random, CARRIERS, count),
            "shipping_cost": random.lognormal(1.9, 0.25, count).round(2),
            "delivered_at": _times(random, day, count) + waits,
        }

    def _signups(self, day):
        random = self._random(day, "signups")
        count = self._volume(random, day, SIGNUPS_PER_DAY)
        return (
            _ids(day, count),
            random.choice(len(MARKETS), count, p=MARKET_SHARE),
            _times(random, day, count),
        )

    def _sales(self, day):
        random = self._random(day, "sales")
        count = self._volume(random, day, ORDERS_PER_DAY)
        recent = [self.signups(day - timedelta(age)) for age in range(1, CUSTOMER_LIFETIME_DAYS + 1)]
        numbers, markets, _ = (np.concatenate(column) for column in zip(*recent, strict=True))
        buyers = random.integers(len(numbers), size=count)
        order_ids, times, market = _ids(day, count), _times(random, day, count), markets[buyers]

        of_order = np.repeat(np.arange(count), random.integers(1, 4, count))
        product = random.integers(PRODUCTS, size=len(of_order))
        quantity = random.choice([1, 2, 3], len(of_order), p=[0.75, 0.2, 0.05])
        unit_price = (self.prices[product] / USUAL_RATE[market[of_order]]).round(2)
        gross = np.bincount(of_order, quantity * unit_price, count)
        discount = (gross * random.choice([0, 0.05, 0.1, 0.2], count, p=[0.5, 0.2, 0.2, 0.1])).round(2)
        paid = random.random(count) < 0.96
        return {
            "orders": {
                "order_id": order_ids,
                "customer_id": _customer_ids(numbers[buyers]),
                "storefront": _pick(random, STOREFRONTS, count),
                "status": np.where(paid, "completed", "cancelled"),
                "currency": CURRENCY[market],
                "discount_amount": np.char.mod("%.2f", discount),
                "ordered_at": times,
            },
            "order_items": {
                "order_item_id": _ids(day, len(of_order)),
                "order_id": order_ids[of_order],
                "sku": self.skus[product],
                "quantity": quantity,
                "unit_price": unit_price,
                "added_at": times[of_order],
            },
            "payments": {
                "payment_id": order_ids + IDS_PER_DAY // 2,
                "order_id": order_ids,
                "provider": _pick(random, PROVIDERS, count),
                "status": np.where(paid, "captured", "declined"),
                "amount": (gross - discount).round(2),
                "currency": CURRENCY[market],
                "paid_at": times,
            },
        }

    def _volume(self, random, day, usual):
        season = 1 + 0.04 * np.sin(2 * np.pi * day.toordinal() / 365)
        return max(1, random.poisson(usual * self.scale * WEEKDAY_RHYTHM[day.weekday()] * season))

    def _random(self, day, stream):
        return np.random.default_rng([self.seed, day.toordinal(), *stream.encode()])


def generate(feed, business, first_day, until):
    """The feed's rows as they had arrived by `until`, a naive UTC time."""
    name = feed.removeprefix("raw_")
    if name in ("markets", "products"):
        return pd.DataFrame(getattr(business, name)())
    if name == "customers":
        first_day -= timedelta(CUSTOMER_LIFETIME_DAYS)
    rows_of = getattr(business, name, lambda day: business.sales(day)[name])
    days = [rows_of(day) for day in pd.date_range(first_day, until.date()).date]
    rows = pd.DataFrame({column: np.concatenate([day[column] for day in days]) for column in days[0]})
    # Feeds are loaded every quarter of an hour.
    rows["loaded_at"] = rows.iloc[:, -1].dt.ceil("15min")
    return rows[rows["loaded_at"] <= until]


def load(warehouse, feeds, business, first_day, until):
    """Replaces the feeds' tables, all or none."""
    tables = {feed: generate(feed, business, first_day, until) for feed in feeds}
    with duckdb.connect(warehouse) as database:
        database.execute("begin; create schema if not exists raw")
        for feed, rows in tables.items():
            arrival = ", loaded_at timestamp" if "loaded_at" in rows else ""
            database.execute(f"create or replace table raw.{feed} ({COLUMNS[feed]}{arrival})")
            database.from_df(rows).insert_into(f"raw.{feed}")
        database.execute("commit")
    return {feed: len(rows) for feed, rows in tables.items()}


def _ids(day, count):
    return int(f"{day:%y%m%d}") * IDS_PER_DAY + np.arange(1, count + 1)


def _customer_ids(numbers):
    return np.char.add("C-", numbers.astype(str))


def _pick(random, shares, count):
    return random.choice(list(shares), count, p=list(shares.values()))


def _midnight(day):
    return np.datetime64(day, "s")


def _days(counts):
    return counts.astype("timedelta64[D]")


def _times(random, day, count):
    seconds = random.choice(24, count, p=HOURLY_RHYTHM) * 3600 + random.integers(3600, size=count)
    return _midnight(day) + np.sort(seconds).astype("timedelta64[s]")


def _moment(text):
    """A day alone means its end."""
    if len(text) == len("2000-01-01"):
        return datetime.combine(date.fromisoformat(text), time.max)
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def main():
    parser = argparse.ArgumentParser(description="Writes the raw feeds, and prints the rows in each.")
    parser.add_argument("--warehouse", default=Path(__file__).with_name("order_entry.duckdb"))
    parser.add_argument("--feed", action="append", choices=COLUMNS, help="default: all; may be repeated")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help=f"1 is about {ORDERS_PER_DAY} orders a day")
    parser.add_argument("--until", type=_moment, default=datetime.now(UTC).isoformat(), help="default: now")
    parser.add_argument("--first-day", type=date.fromisoformat, help=f"default: {DAYS} days up to the end")
    options = parser.parse_args()
    first_day = options.first_day or options.until.date() - timedelta(DAYS - 1)
    if not 0 < options.scale <= 1000 or options.seed < 0 or first_day > options.until.date():
        parser.error(
            "needs a scale above 0 and up to 1000, a seed of 0 or more, and an end after the first day"
        )
    business = Business(options.seed, options.scale)
    loaded = load(options.warehouse, options.feed or COLUMNS, business, first_day, options.until)
    for feed, count in loaded.items():
        print(feed, count)


if __name__ == "__main__":
    main()
