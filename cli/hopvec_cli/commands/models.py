"""`hopvec train`, `retrain`, `evaluate`, `export-model` and `import-model`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from hopvec.train_options import METHODS
from hopvec.utils.process_tuning import lower_process_priority
from hopvec_cli import options
from hopvec_cli.flags import translate_parameters
from hopvec_cli.output import (
    escape_control_characters,
    print_json,
    print_message,
    print_table,
    show_progress,
)
lazy from hopvec.api import Client

_METHODS_HELP = "\b\nMethods:\n" + "\n".join(f"  {name:15}{text}" for name, text in METHODS.items())
_ROW_TITLES = {"raw": "Properties alone", "untrained": "Untrained", "model": "This model"}
_METRIC_TITLES = {"links": "Link score", "precision": "P@10", "probe": "Probe"}


def _parse_fanouts(
    _: click.Context, __: click.Parameter, text: str | None
) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(map(int, text.split(",")))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of sizes, such as 25,10.") from None


@click.command(epilog=_METHODS_HELP)
@click.argument("name")
@click.option(
    "--method",
    type=click.Choice(list(METHODS)),
    default="auto",
    show_default=True,
    metavar="METHOD",
    help="One of the methods below.",
)
@click.option("--dim", type=int, help="The dimension of the vectors.")
@click.option(
    "--samples",
    "fanouts",
    callback=_parse_fanouts,
    metavar="K,K",
    help="The neighbours sampled in each layer, such as 25,10.  [default: by validation]",
)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--target", metavar="PROP", help="A property that the vectors should predict.")
@click.option(
    "--similarity", is_flag=True, help="Train for similarity, after a version with a target."
)
@click.option("--steps", type=int, help="The maximum number of training steps.")
@click.option("--rate", type=float, help="The learning rate.")
@click.option("--from", "start", type=int, metavar="VERSION", help="Continue from this version.")
@click.option("--distributed", is_flag=True, help="Train on a worker; one with a GPU if any has.")
@options.device
@options.as_json
@options.with_client
def train(client: Client, name: str, as_json: bool, **train_options: Any) -> None:
    """Train a model, and store it as the next version.

    With neither --target nor --similarity, it keeps the task of the newest version.
    """
    with show_progress(client):
        version_info = client.train(name, **train_options)
    if as_json:
        return print_json(version_info)
    report = version_info.report
    click.echo(report["verdict"]["text"])
    scores = report["scores"] | {"model": report["scores"][report["chosen"]]}
    if scores["model"]:
        _print_scores(scores, report["target"], report["reads_target"])
    _print_settings(report)
    click.echo(f"Trained {name}@{version_info.version}. Next: hopvec backfill {name}")


@click.command()
@click.argument("name")
@click.option("--if-drifted", is_flag=True, help="Do nothing unless drift harms the answers.")
@options.device
@options.as_json
@options.with_client
def retrain(client: Client, name: str, if_drifted: bool, as_json: bool) -> None:
    """Profile the graph again, train, and switch to the new version if it is no worse.

    It keeps your changes to the definition, and the options of the active version. That version
    stays live, so `hopvec activate` can roll back.
    """
    client.get_embedding(name)  # an unknown name fails before torch is imported
    lower_process_priority()
    with show_progress(client):
        result = client.retrain(name, if_drifted)
    if as_json:
        return print_json(result)
    previous = f"{name}@{result.previous}"
    if result.outcome == "not_drifted":
        return click.echo(f"{previous} has no harmful drift, so nothing was trained.")
    click.echo(result.report["verdict"]["text"])
    for line in [
        *(finding.message for finding in result.drift if finding.harmful),
        *result.changes,
    ]:
        click.echo(escape_control_characters(line))
    _print_settings(result.report)
    if comparison := result.comparison:
        click.echo(
            f"{_METRIC_TITLES[comparison.metric]} on the same held-out data: {comparison.new:.1%}, "
            f"against {comparison.previous:.1%} for {previous}."
        )
    if result.outcome == "rejected":
        stored = f" It is stored as {name}@{result.version}." if result.version else ""
        return click.echo(f"The new model is worse, so searches still use {previous}.{stored}")
    if result.retired:
        click.echo(f"Retired {name}@{result.retired}, which {previous} had replaced.")
    click.echo(
        f"Searches now use {name}@{result.version}. To roll back: hopvec activate {previous}"
    )


@click.command()
@options.ref
@click.option("--target", metavar="PROP", help="Also score how well the vectors predict this.")
@click.option(
    "--against",
    type=int,
    metavar="VERSION",
    help="The version to compare with.  [default: the active one, else the one before]",
)
@options.device
@options.as_json
@options.with_client
def evaluate(
    client: Client,
    ref: options.VersionReference,
    target: str | None,
    against: int | None,
    as_json: bool,
) -> None:
    """Score a version, by default the newest, on the graph as it is now."""
    with show_progress(client):
        evaluation = client.evaluate(ref.name, ref.version, target=target, against=against)
    if as_json:
        return print_json(evaluation)
    click.echo(f"{ref.name}@{evaluation.version}")
    _print_scores(evaluation.scores, target, evaluation.reads_target)
    if evaluation.agreement is not None:
        click.echo(
            f"\nVersion {evaluation.against} returns {evaluation.agreement:.0%} of the same ten "
            "nearest nodes."
        )
    click.echo(f"\nSome nodes and their nearest, among {evaluation.compared:,}:")
    rows = [(example.key, ", ".join(example.nearest)) for example in evaluation.examples]
    print_table(rows, "  ")


@click.command()
@options.ref
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="A .safetensors file to write."
)
@options.with_client
def export_model(client: Client, ref: options.VersionReference, out: Path) -> None:
    """Write a version's model to a file, for another database.

    The file holds the definition, the weights and the statistics of the properties, which include
    the names of categories.
    """
    version = client.export_model(ref.name, out, ref.version)
    click.echo(f"Wrote {ref.name}@{version} to {out}")


@click.command()
@click.argument("name")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--no-trigger", is_flag=True, help="If NAME is new, install no trigger for it.")
@options.with_client
def import_model(client: Client, name: str, file: Path, no_trigger: bool) -> None:
    """Store an exported model as the next version of NAME, which is created if it is missing."""
    with show_progress(client):
        result = client.import_model(name, file, trigger=not no_trigger)
    if result.definition == "changed":
        print_message(
            f"The model reads other properties, so {name} now has the model's definition."
        )
    click.echo(f"Imported {name}@{result.version}. Next: hopvec backfill {name}")


def _print_settings(report: Mapping[str, Any]) -> None:
    settings = f"Samples: {','.join(map(str, report['fanouts']))}."
    if report["identity"]:
        settings += f" Identities: {', '.join(report['identity'])}."
    click.echo(escape_control_characters(settings))
    for note in report["notes"]:
        print_message(f"Note: {translate_parameters(note)}")


def _print_scores(
    scores: Mapping[str, Mapping[str, float]], target: str | None, reads_target: bool
) -> None:
    metrics = [metric for metric in _METRIC_TITLES if metric in scores["model"]]
    if not metrics:
        return print_message(
            "There are too few relationships for a test set, so there is no score."
        )
    rows = [
        [title, *(f"{scores[row][metric]:.1%}" for metric in metrics)]
        for row, title in _ROW_TITLES.items()
        if scores.get(row)
    ]
    print_table([["", *map(_METRIC_TITLES.get, metrics)], *rows])
    if "links" in metrics:
        print_message(
            "Link score: how often a test relationship's ends are the nearer pair (chance: 50%)."
        )
    if target:
        print_message(f"P@10: how many of a node's ten nearest share its {target!r}.")
    if "probe" in metrics:
        print_message("Probe: how well a linear classifier predicts it from the vector.")
    if reads_target:
        print_message(
            f"The model reads {target!r}, which inflates its scores. `train --target` "
            "leaves it out."
        )
