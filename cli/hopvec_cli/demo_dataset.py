"""The demo's synthetic shop graph: products, and customers who prefer certain departments."""

from dataclasses import dataclass
from itertools import product
from random import Random
from typing import Any

from neo4j import Driver

NEW_PRODUCT = "Ultralight Hammock"

ADD_PRODUCT = f"""\
CREATE (p:Product {{name: '{NEW_PRODUCT}', price: 59.99}})
WITH p
MATCH (c:Customer)-[:BOUGHT]->(:Product {{department: 'Camping'}})
WITH p, c, count(*) AS bought ORDER BY bought DESC, c.id LIMIT 5
CREATE (c)-[:BOUGHT]->(p)"""

_SEED = 7
_CUSTOMER_COUNT = 720
_MISSING_VALUE_FRACTION = 0.05
_HOUSE_BRAND = "Shop's Own"

_CONSTRAINTS = (
    "CREATE CONSTRAINT IF NOT EXISTS FOR (p:Product) REQUIRE p.name IS UNIQUE",
    "CREATE CONSTRAINT IF NOT EXISTS FOR (c:Customer) REQUIRE c.id IS UNIQUE",
)
_MERGE_PRODUCTS = "UNWIND $rows AS row MERGE (p:Product {name: row.name}) SET p += row"
_MERGE_CUSTOMERS = """
UNWIND $rows AS row
MERGE (c:Customer {id: row.id})
WITH c, row UNWIND row.bought AS name
MATCH (p:Product {name: name})
MERGE (c)-[:BOUGHT]->(p)
"""


@dataclass(frozen=True)
class _Department:
    """A department, with one product for each pair of a style and a product type.

    `brands`, `styles` and `product_types` are comma-separated lists.
    """

    name: str
    median_price: float
    brands: str
    styles: str
    product_types: str


_DEPARTMENTS = (
    _Department(
        "Camping", 60, "Fernwick, Cairnmoor",
        "Ultralight, Alpine, Trail, Expedition, All-Weather",
        "Tent, Sleeping Bag, Backpack, Stove, Lantern, Tarp, Camp Chair, Flask",
    ),
    _Department(
        "Cooking", 35, "Panloft, Simmerwell",
        "Copper, Cast-Iron, Enamel, Non-Stick, Stainless",
        "Skillet, Wok, Saucepan, Stockpot, Griddle, Casserole, Roasting Tin, Omelette Pan",
    ),
    _Department(
        "Coffee", 30, "Brewlark, Cremavo",
        "Barista, Cafe, Morning, Artisan, Bistro",
        "Grinder, Moka Pot, French Press, Milk Frother, Espresso Cup, Kettle, Dripper, Tamper",
    ),
    _Department(
        "Garden", 20, "Loamley, Sproutvale",
        "Cottage, Orchard, Allotment, Greenhouse, Patio",
        "Trowel, Rake, Watering Can, Shears, Planter, Hose, Spade, Seed Tray",
    ),
    _Department(
        "Cycling", 45, "Spokewell, Velorra",
        "Road, Gravel, Commuter, Touring, Racing",
        "Helmet, Saddle, Bike Pump, Pannier, Bike Light, Pedals, Bike Lock, Tyre",
    ),
    _Department(
        "Audio", 120, "Tonequay, Hushwave",
        "Studio, Wireless, Hi-Fi, Retro, Portable",
        "Headphones, Speaker, Turntable, Amplifier, Microphone, Earbuds, Radio, Soundbar",
    ),
    _Department(
        "Painting", 15, "Ochrely, Tintmere",
        "Watercolour, Acrylic, Gouache, Oil, Ink",
        "Brush Set, Palette, Paper Pad, Easel, Paint Box, Canvas, Sketchbook, Varnish",
    ),
    _Department(
        "Pets", 18, "Wagmore, Pawlden",
        "Puppy, Kitten, Big Dog, Small Dog, Cat",
        "Collar, Bed, Bowl, Toy, Harness, Carrier, Treats, Comb",
    ),
    _Department(
        "Fitness", 40, "Ironlope, Flexhollow",
        "Gym, Pro, Beginner, Home, Athlete",
        "Kettlebell, Yoga Mat, Skipping Rope, Dumbbells, Foam Roller, Bench, Barbell, Rower",
    ),
    _Department(
        "Tools", 70, "Torquist, Boltmarsh",
        "Cordless, Heavy-Duty, Workshop, Precision, Compact",
        "Drill, Sander, Jigsaw, Screwdriver, Planer, Nail Gun, Wrench, Circular Saw",
    ),
    _Department(
        "Toys", 22, "Tumblekin, Wobblewood",
        "Wooden, Rainbow, Toddler, Magnetic, Giant",
        "Blocks, Train Set, Puzzle, Doll's House, Spinning Top, Dominoes, Marble Run, Robot",
    ),
    _Department(
        "Bedroom", 50, "Drowsely, Loomhaven",
        "Linen, Cotton, Flannel, Silk, Bamboo",
        "Duvet, Pillow, Sheets, Blanket, Quilt, Pyjamas, Eye Mask, Bathrobe",
    ),
)  # fmt: skip

Row = dict[str, Any]


def load_shop(driver: Driver, database: str | None) -> None:
    """Write the shop graph and its uniqueness constraints to `database`. This is idempotent."""
    products, customers = generate_shop()
    for constraint in _CONSTRAINTS:
        driver.execute_query(constraint, database_=database)
    driver.execute_query(_MERGE_PRODUCTS, rows=products, database_=database)
    driver.execute_query(_MERGE_CUSTOMERS, rows=customers, database_=database)


def generate_shop() -> tuple[list[Row], list[Row]]:
    """Return the products, and the customers with their purchases. This is deterministic."""
    random = Random(_SEED)
    products_by_department = [_generate_products(department, random) for department in _DEPARTMENTS]
    customers = [
        {"id": customer_id, "bought": _generate_purchases(products_by_department, random)}
        for customer_id in range(1, _CUSTOMER_COUNT + 1)
    ]
    return [row for products in products_by_department for row in products], customers


def _generate_products(department: _Department, random: Random) -> list[Row]:
    rows = []
    for style, product_type in product(
        department.styles.split(", "), department.product_types.split(", ")
    ):
        properties = {
            "price": round(
                round(department.median_price * random.lognormvariate(0, 0.4)) - 0.01, 2
            ),
            "rating": round(random.triangular(2.5, 5, 4.4), 1),
            "brand": random.choice([*department.brands.split(", "), _HOUSE_BRAND]),
            "inStock": random.random() < 0.85,
        }
        present_properties = {
            name: value
            for name, value in properties.items()
            if random.random() > _MISSING_VALUE_FRACTION
        }
        rows.append(
            {"name": f"{style} {product_type}", "department": department.name, **present_properties}
        )
    return rows


def _generate_purchases(products_by_department: list[list[Row]], random: Random) -> list[str]:
    """Return product names: most from one department, some from a second, one from a third."""
    counts = random.randint(5, 10), random.randint(1, 3), 1
    return [
        row["name"]
        for products, count in zip(
            random.sample(products_by_department, len(counts)), counts, strict=True
        )
        for row in random.sample(products, count)
    ]
