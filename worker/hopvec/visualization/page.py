"""Render the data, the style sheet and the scripts as one self-contained HTML file."""

from base64 import b64encode
from dataclasses import asdict, dataclass
from hashlib import sha256
from importlib.resources import files
from typing import Any

import jinja2

from hopvec.graph.arrays import Float32Array, Int64Array
from hopvec.visualization.columns import Column
from hopvec.visualization.projection import compute_coordinates
from hopvec.visualization.similarity import compute_clusters, find_nearest_neighbors

_SCRIPTS = ["elements.js", "colors.js", "plot.js", "training.js", "page.js"]  # in dependency order


@dataclass(frozen=True, kw_only=True)
class Page:
    """The contents of the map. Its sequences and arrays have one row for each sampled node."""

    title: str
    total_node_count: int  # before sampling
    label_names: list[str]
    label_indices: Int64Array  # indices into `label_names`
    keys: list[str]  # a hidden key is replaced by the label and a number
    hidden_key_labels: list[str]
    vectors: Float32Array
    columns: list[Column]
    report: dict[str, Any]  # the version's training report

    def render_html(self) -> str:
        """Compute the layout, and return a document that makes no network request."""
        data = {
            "total": self.total_node_count,
            "labels": [self.label_names[index] for index in self.label_indices.tolist()],
            "keys": self.keys,
            "coordinates": compute_coordinates(self.vectors).astype(float).round(5).tolist(),
            "clusters": compute_clusters(self.vectors).tolist(),
            "neighbors": find_nearest_neighbors(self.vectors, self.label_indices),
            "columns": list(map(asdict, self.columns)),
            "report": _summarize_report(self.report),
        }
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        environment.policies["json.dumps_kwargs"] = {
            "separators": (",", ":"),
            "ensure_ascii": False,
        }
        script = "\n".join(map(_read_asset, _SCRIPTS))
        return environment.from_string(_read_asset("page.html")).render(
            page=self,
            data=data,
            style=_read_asset("page.css"),
            script=script,
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        )


def _summarize_report(report: dict[str, Any]) -> dict[str, Any]:
    """Return only what the page displays. Other fields name a target property or a file."""
    if "scores" not in report:  # an imported model
        return {}
    scores = {"raw": report["scores"]["raw"], "model": report["scores"][report["chosen"]]}
    displayed_fields = report.keys() & {"method", "nodes", "seconds", "curve"}
    return {name: report[name] for name in sorted(displayed_fields)} | {"scores": scores}


def _read_asset(name: str) -> str:
    return files("hopvec.visualization").joinpath("static", name).read_text(encoding="utf-8")
