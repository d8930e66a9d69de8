"""`write_atomically`."""

import pytest

from hopvec.errors import InputError
from hopvec.utils.atomic_write import write_atomically


def test_write_replaces_file_and_keeps_permissions(tmp_path):
    path = tmp_path / "vectors.NPY"
    path.touch(mode=0o600)
    with write_atomically(path, [".npy"]) as temporary_path:
        temporary_path.write_text("new")
        assert path.read_text() == ""
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert list(tmp_path.iterdir()) == [path]


def test_interrupted_write_keeps_old_file(tmp_path):
    path = tmp_path / "vectors.npy"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path, [".npy"]) as temporary_path:
        temporary_path.write_text("new")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize(
    ("name", "expected_pattern"),
    [
        ("vectors.csv", "End its name in .npy"),
        ("directory.npy", "is not a file. Choose another `path=`"),
        ("missing/vectors.npy", "Cannot write"),
    ],
)
def test_invalid_path_is_rejected(tmp_path, name, expected_pattern):
    (tmp_path / "directory.npy").mkdir()
    with (
        pytest.raises(InputError, match=expected_pattern),
        write_atomically(tmp_path / name, [".npy"]),
    ):
        pytest.fail("the block must not run")
