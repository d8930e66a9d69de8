"""Tables and the progress display."""

from click.testing import CliRunner

from hopvec.api import Client
from hopvec_cli.main import main
from hopvec_cli.output import ProgressDisplay, print_table


def test_table_aligns_columns_and_escapes_control_characters(capsys):
    print_table([("a", 1), ("\x1b[2J", 22)])
    assert capsys.readouterr().out == "a          1\n'\\x1b[2J'  22\n"


def test_progress_display_prints_each_phase_once_while_shown(capsys):
    display = ProgressDisplay()
    display("Before", 0, 1)
    for _ in range(2):
        with display.show():
            display("Reading", 0, 2)
            display("Reading", 2, 2)
            display("Writing", 1, 1)
    display("After", 0, 1)
    assert capsys.readouterr().err == "Reading...\nWriting...\n" * 2


def test_command_shows_progress_without_reassigning_callback(monkeypatch):
    clients = []

    def retire(client, name, version):
        clients.append((client, client.progress))
        client.progress("Erasing", 0, 1)

    monkeypatch.setattr(Client, "retire", retire)
    result = CliRunner().invoke(main, ["retire", "w@1"], catch_exceptions=False)
    assert (result.stdout, result.stderr) == ("Retired w@1.\n", "Erasing...\n")
    ((client, callback),) = clients
    assert client.progress is callback
