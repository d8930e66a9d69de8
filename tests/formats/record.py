"""Record what this release stores and prints. Run it once, when a new format is released.

    python -m tests.formats.record [OUTPUT_DIRECTORY]

For format N it writes these files, and it never overwrites one:

    format_N_complete.json.gz      a database with every encoder, method and job, with results
    format_N_model.safetensors.gz  the model `encoders@1` of that database, from `export_model`
    format_N_text.json.gz          a database with a sentence-transformers encoder
    format_N_names.json            the stored and printed names
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from hopvec.api import Client
from hopvec.store import catalog
from hopvec_cli.local.servers import LocalServers
from tests.formats import jobs, models
from tests.formats.dump import FIXTURE_DIRECTORY, dump_database, write_fixture
from tests.formats.names import collect_names
from tests.support.cli_runner import CliRunner
from tests.support.database import GraphClient
from tests.support.worker_processes import WorkerProcesses

_SEARCHES = [
    {"key": "Item 0", "k": 5},
    {"key": "Item 7", "k": 10},
    {"key": "Shop 1", "k": 5},
    {"key": "Shop 2", "k": 5, "among": "Item"},
    {"key": "Item 3", "k": 3, "where": {"color": "red"}},
]


def record_complete_fixture(graph, client, job_writer, path_prefix, work_directory):
    graph.reset_database()
    models.create_encoders_embedding(graph, client, work_directory)
    models.create_methods_embedding(graph, client, work_directory)
    models.create_featureless_embedding(graph, client)
    jobs.create_job_embeddings(graph, client)
    jobs.queue_jobs(graph, job_writer)
    fixture = dump_database(graph)
    fixture["searches"] = [
        (arguments, [(hit.label, hit.key, hit.score) for hit in hits])
        for arguments in _SEARCHES
        for hits in [client.similar("encoders", **arguments)]
    ]
    client.export_model("encoders", model_path := work_directory / "encoders.safetensors")
    compressed_model = gzip.compress(model_path.read_bytes(), mtime=0)
    Path(f"{path_prefix}_model.safetensors.gz").write_bytes(compressed_model)
    fixture["refreshed_vectors"] = {}
    for name in ("jobs", "rescanned"):
        client.backfill(name, index=False)
        vectors = graph.read_vectors(f"{name}_v1", "k")
        fixture["refreshed_vectors"][name] = {key: row.tolist() for key, row in vectors.items()}
    write_fixture(Path(f"{path_prefix}_complete.json.gz"), fixture)


def record_text_fixture(graph, client, path_prefix, work_directory):
    graph.reset_database()
    models.create_text_embedding(graph, client, work_directory)
    write_fixture(Path(f"{path_prefix}_text.json.gz"), dump_database(graph))


def record_names(graph, client, path_prefix, work_directory):
    graph.reset_database()
    with WorkerProcesses(graph.settings, work_directory) as workers:
        names = collect_names(graph, client, CliRunner(graph.settings), workers, work_directory)
    Path(f"{path_prefix}_names.json").write_text(json.dumps(names, indent=2) + "\n")


def main():
    output_directory = Path(sys.argv[1]) if sys.argv[1:] else FIXTURE_DIRECTORY
    path_prefix = output_directory / f"format_{catalog.FORMAT}"
    if existing_paths := sorted(output_directory.glob(f"{path_prefix.name}_*")):
        sys.exit(f"{existing_paths[0]} exists, and a released fixture must not change.")
    with (
        tempfile.TemporaryDirectory() as directory_name,
        LocalServers(Path(directory_name), fast_startup=True).run_temporarily() as settings,
        GraphClient(settings) as graph,
        Client(settings=settings, device="cpu") as client,
    ):
        work_directory, job_writer = Path(directory_name), jobs.JobWriter(graph, client)
        record_complete_fixture(graph, client, job_writer, path_prefix, work_directory)
        record_text_fixture(graph, client, path_prefix, work_directory)
        record_names(graph, client, path_prefix, work_directory)


if __name__ == "__main__":
    main()
