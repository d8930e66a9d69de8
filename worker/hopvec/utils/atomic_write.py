"""Write a file atomically."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hopvec.errors import InputError


@contextmanager
def write_atomically(path: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no exception.

    The temporary path has the same file name, in a directory of its own that is then deleted.
    A file that is replaced keeps its permissions.

    Args:
        path: The output file. A symbolic link is followed.
        suffixes: The permitted suffixes of `path`, in lower case.

    Raises:
        InputError: If `path` has another suffix, is not a regular file, or cannot be written.
    """
    if path.suffix.lower() not in suffixes:
        raise InputError(
            f"Cannot infer the file format of {path}. End its name in {' or '.join(suffixes)}."
        )
    try:
        output_path = path.expanduser().resolve()
        if output_path.exists() and not output_path.is_file():
            raise InputError(f"{path} exists and is not a file. Choose another `path=`.")
        with TemporaryDirectory(prefix=".hopvec-", dir=output_path.parent) as directory:
            temporary_path = Path(directory, output_path.name)
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            if output_path.exists():
                temporary_path.chmod(output_path.stat().st_mode)
            temporary_path.replace(output_path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path} ({error.strerror or error}). Check that its directory exists, "
            "is writable and has free space."
        ) from error
