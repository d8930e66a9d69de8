"""`hopvec map`, and its page in a real browser. HOPVEC_TEST_BROWSER overrides the executable."""

import json
import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from sklearn.metrics import completeness_score

from tests.support.module_fixtures import open_module_context

MARKUP_TEXT = '</script><img src=x onerror="document.title=1"><!-- {{ 7 * 7 }} &amp; Zoë'
PRIVATE_VALUE_GENERATORS = {
    "phone": lambda i: 5550100000 + 7 * i,
    "contact": lambda i: f"+44 20 7946 {i:04}",
    "password": lambda i: "changeme",
    "mail": lambda i: [f"user{i}@example.org"],
    "access": lambda i: f"tok_{i * 2654435761:x}",
    "lastName": lambda i: f"Surname{'abcde'[i % 5]}",
}


@pytest.fixture(scope="module")
def guild_context(servers):
    """An embedding `m` of two Hall nodes, and 120 Member nodes that are linked within 3 guilds."""
    with open_module_context(servers) as context:
        rows = [
            {"k": f"m{i}", "guild": "ABC"[i % 3], "age": 20.5 + i % 50, "motto": f"motto of {i}"}
            | {name: generate(i) for name, generate in PRIVATE_VALUE_GENERATORS.items()}
            for i in range(120)
        ]
        rows[5] |= {"k": MARKUP_TEXT, "motto": MARKUP_TEXT, "<b>name</b>": "bold"}
        context.graph.run_without_trigger(
            "UNWIND $rows AS row CREATE (n:Member) SET n = row", rows=rows
        )
        context.graph.run_without_trigger(
            "MATCH (a:Member), (b:Member {guild: a.guild}) WHERE 0 < b.age - a.age < 5 "
            "CREATE (a)-[:KNOWS]->(b) WITH count(*) AS edgeCount "
            "CREATE (:Hall {k: 'h1'}), (:Hall {k: 'h2'})"
        )
        features = ["guild", "age"]
        context.client.create("m", ["Member", "Hall"], keys="k", features=features, trigger=False)
        context.client.train("m", dim=16)
        context.client.backfill("m", index=False)
        yield context


@pytest.fixture(scope="module")
def map_path(guild_context, tmp_path_factory):
    output_path = tmp_path_factory.mktemp("map") / "map.html"
    properties = ["<b>name</b>", "age", "guild", "motto", "k"]
    return guild_context.client.map("m", output_path, properties=properties).path


@pytest.fixture(scope="module")
def clinic_context(guild_context, tmp_path_factory):
    """An embedding `c` of one label whose key is an email address, with an imported version 2."""
    guild_context.graph.run_without_trigger(
        "UNWIND range(0, 59) AS i CREATE (:Record {k: 'jo' + i + '@example.org', x: i % 3, "
        "plan: 'plan-' + i % 2, diagnosis: ['asthma', 'gout', 'mumps'][i % 3], scan: [0.5, i], "
        "photo: $photo})",
        photo=b"photo",
    )
    guild_context.client.create("c", "Record", keys="k", features=["x", "plan"], trigger=False)
    guild_context.client.train("c", dim=8, steps=1, target="diagnosis")
    model_path = tmp_path_factory.mktemp("model") / "oncology-ward.safetensors"
    guild_context.client.export_model("c", model_path)
    guild_context.client.import_model("c", model_path)
    for version in 1, 2:
        guild_context.client.backfill("c", version, index=False)
    return guild_context


def read_page_data(map_path):
    return json.loads(
        re.search(r'application/json">(.*?)</script>', map_path.read_text("utf-8"))[1]
    )


@pytest.fixture(scope="module")
def browser():
    names = [os.getenv("HOPVEC_TEST_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    if not (executable := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("neither Chromium nor Chrome is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-quic"])


@pytest.fixture
def page(browser, map_path):
    """The open page. Teardown asserts that it requested no other file, and logged no error."""
    with browser.new_context(offline=True) as context:
        page, events = context.new_page(), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda log: log.type == "error" and events.append(log.text))
        page.on("pageerror", lambda error: events.append(error.message))
        page.goto(map_path.as_uri())
        yield page
    assert events == [map_path.as_uri()]


def find_pixels(page, color):
    """Return the [x, y] of each canvas pixel that has approximately `color`."""
    script = """async ([red, green, blue]) => {
        await new Promise(requestAnimationFrame);
        const {width, height} = document.getElementById("plot");
        const {data} = document.getElementById("plot").getContext("2d").getImageData(0, 0, width, height);
        const pixels = [];
        for (let i = 0; i < data.length; i += 4) {
            const distance = Math.hypot(data[i] - red, data[i + 1] - green, data[i + 2] - blue);
            if (distance < 6 && data[i + 3] > 190) pixels.push([i / 4 % width, Math.floor(i / 4 / width)]);
        }
        return pixels;
    }"""  # noqa: E501
    return np.array(page.evaluate(script, color))


def get_legend_color(page, name):
    swatch = page.get_by_role("button", name=name, exact=True).locator(".swatch")
    return list(map(int, re.findall(r"\d+", swatch.evaluate("swatch => swatch.style.background"))))


def test_similar_nodes_have_near_coordinates(map_path):
    data = read_page_data(map_path)
    (guilds,) = [
        np.array(column["texts"]) for column in data["columns"] if column["name"] == "guild"
    ]
    coordinates = np.array(data["coordinates"])
    distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=2) + 9 * np.eye(
        len(coordinates)
    )
    assert (guilds[distances.argmin(axis=1)] == guilds).mean() > 0.95


def test_default_page_has_no_property_values(guild_context, tmp_path):
    result = guild_context.cli.run_json(f"map m --out {tmp_path}/m.html")
    text = (tmp_path / "m.html").read_text("utf-8")
    for value in [*(generate(7) for generate in PRIVATE_VALUE_GENERATORS.values()), "motto of"]:
        assert str(np.ravel(value)[0]) not in text
    data = read_page_data(tmp_path / "m.html")
    assert data["columns"] == result["properties"] == []
    assert result["withheld"] == sorted(
        [*PRIVATE_VALUE_GENERATORS, "<b>name</b>", "age", "guild", "motto"]
    )
    assert set(data["keys"]) == {"h1", "h2", *(f"Member #{number}" for number in range(1, 121))}


@pytest.mark.parametrize("version", [1, 2])
def test_page_omits_personal_keys_class_names_and_file_names(clinic_context, tmp_path, version):
    result = clinic_context.cli(f"map c@{version} --out {tmp_path}/c.html --property plan")
    text = (tmp_path / "c.html").read_text("utf-8")
    assert not re.findall("example.org|diagnosis|asthma|gout|mumps|oncology", text)
    (column,) = read_page_data(tmp_path / "c.html")["columns"]
    assert set(column["texts"]) == {"plan-0", "plan-1"}
    assert result.stderr.splitlines()[-4:] == [
        "Keys on the page: none.",
        "Property values on the page: plan.",
        "Record nodes are numbered, as their key may hold email addresses. "
        "Show it with --property k.",
        "Left out: diagnosis, k, photo, scan, x. Add some with --property, or use "
        "--all-properties.",
    ]


@pytest.mark.parametrize(
    ("option", "expected_properties", "expected_withheld"),
    [
        ("--property k --property scan", ["k", "scan"], ["diagnosis", "photo", "plan", "x"]),
        ("--all-properties", ["diagnosis", "plan", "x"], ["photo", "scan"]),
    ],
)
def test_requested_key_is_shown(
    clinic_context, tmp_path, option, expected_properties, expected_withheld
):
    result = clinic_context.cli.run_json(f"map c --out {tmp_path}/c.html {option}")
    data = read_page_data(tmp_path / "c.html")
    assert set(data["keys"]) == {f"jo{index}@example.org" for index in range(60)}
    assert [column["name"] for column in data["columns"]] == expected_properties
    assert (result["properties"], result["withheld"]) == (expected_properties, expected_withheld)
    assert result["keys"] == [{"label": "Record", "property": "k", "hidden_as": None}]


def test_clusters_separate_guilds(map_path):
    data = read_page_data(map_path)
    (guilds,) = [column["texts"] for column in data["columns"] if column["name"] == "guild"]
    assert completeness_score(data["clusters"], list(map(str, guilds))) > 0.7
    sizes = np.bincount(data["clusters"])[1:].tolist()
    assert sizes == sorted(sizes, reverse=True)
    assert len(sizes) == 8


@pytest.mark.parametrize(
    ("name", "expected_color_column", "expected_legend_entry", "node_name"),
    [("m", "(label)", "Member", "Member #17"), ("c@2", "(cluster)", "Cluster 1", "Record #17")],
)
def test_default_page_supports_coloring_and_search(
    clinic_context, browser, tmp_path, name, expected_color_column, expected_legend_entry, node_name
):
    clinic_context.cli(f"map {name} --out {tmp_path}/m.html")
    with browser.new_context(offline=True) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error.message))
        page.goto((tmp_path / "m.html").as_uri())
        expect(page.locator("#color-menu")).to_have_value(expected_color_column)
        assert set(page.locator("option").all_inner_texts()) == {"(label)", "(cluster)"}
        assert len(find_pixels(page, get_legend_color(page, expected_legend_entry))) > 0
        expect(page.locator("#summary")).to_contain_text("are replaced by numbers")
        page.fill("#search", "#17")
        page.press("#search", "Enter")
        expect(page.locator("#key")).to_have_text(node_name)
        expect(page.locator("#neighbors button")).to_have_count(10)
    assert errors == []


@pytest.mark.parametrize("sample_size", [1, 2, 4, 20])
def test_sample_includes_rare_label(guild_context, tmp_path, sample_size):
    result = guild_context.cli(f"map m --out {tmp_path}/m.html --sample {sample_size}")
    assert result.stdout.startswith(f"Drew {sample_size} of 122 nodes of m@1.")
    data = read_page_data(tmp_path / "m.html")
    assert data["labels"].count("Hall") == min(sample_size // 2, 2)
    assert np.abs(np.array(data["coordinates"]) - 0.5).max() <= 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out {}/m.png", "End its name in .html"),
        ("--out {}/m.html --sample 0", "--sample is 0"),
        ("--out {}/m.html --property guilt", "'guilt'. Did you mean 'guild'?"),
        ("--out {}/m.html --property age --all-properties", "Give only one"),
    ],
)
def test_rejected_map_writes_no_file(guild_context, tmp_path, options, message):
    assert message in guild_context.cli.run_failing(f"map m {options.format(tmp_path)}", 2)
    assert not list(tmp_path.iterdir())


def test_search_result_lists_exact_nearest_neighbors(guild_context, page):
    page.fill("#search", "M1")
    expect(page.locator("#match-count")).to_have_text("31 matches")
    page.press("#search", "Enter")
    expect(page.locator("#key")).to_have_text("m1")
    assert page.locator("dd").all_inner_texts() == ["21.5", "B", "motto of 1", "m1"]
    vectors = guild_context.graph.read_vectors("m_v1", "k")
    scores = {
        key: (1 + vector @ vectors["m1"]) / 2 for key, vector in vectors.items() if key[0] != "h"
    }
    displayed_keys = page.locator("#neighbors b").all_inner_texts()
    expected_scores = sorted(scores.values(), reverse=True)[1:11]
    assert [scores[key] for key in displayed_keys] == pytest.approx(expected_scores, abs=1e-5)
    displayed_scores = list(map(float, page.locator("#neighbors .score").all_inner_texts()))
    assert displayed_scores == pytest.approx(expected_scores, abs=1e-3)
    page.locator("#neighbors button").first.click()
    expect(page.locator("#key")).to_have_text(displayed_keys[0])


def test_click_selects_node_of_that_color(page):
    expect(page.locator("#color-menu")).to_have_value("guild")
    page.click("#zoom-out")
    for guild in "ABC":
        pixels = find_pixels(page, get_legend_color(page, guild))
        x, y = pixels[len(pixels) // 2].tolist()
        page.click("#plot", position={"x": x, "y": y})
        expect(page.locator("dt:text('guild') + dd")).to_have_text(guild)
        page.keyboard.press("Escape")
    page.get_by_role("button", name="A", exact=True).click()
    assert len(find_pixels(page, get_legend_color(page, "A"))) > 0
    assert len(find_pixels(page, get_legend_color(page, "B"))) == 0
    page.select_option("#color-menu", "age")
    assert page.locator("#legend span").all_inner_texts() == ["20.5", "39.5", "69.5"]


def test_markup_in_properties_is_escaped(page):
    page.fill("#search", "zoe")
    page.locator("#matches button").click()
    expect(page.locator("#key")).to_have_text(MARKUP_TEXT)
    assert page.locator("dt").first.inner_text() == "<b>name</b>"
    assert page.locator("dt:text('motto') + dd").inner_text() == MARKUP_TEXT
    assert page.locator("img").count() == 0
    assert page.title() == "m@1 · hopvec map"


def test_training_section_matches_report(guild_context, page):
    (report,) = [version.report for version in guild_context.client.versions("m")]
    model_score, baseline_score = (
        report["scores"][name]["links"] for name in (report["chosen"], "raw")
    )
    expect(page.locator("#scores")).to_have_text(
        f"Link score {model_score:.1%}; properties alone {baseline_score:.1%}"
    )
    points = page.locator("polyline").get_attribute("points").split()
    heights = [float(point.split(",")[1]) for point in points]
    losses = [loss for _, loss in report["curve"]]
    assert np.corrcoef(heights, losses)[0, 1] == pytest.approx(-1)
