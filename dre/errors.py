"""What dre raises and warns about."""


class DreError(Exception):
    """A fault that the user can mend. The message never holds a cell's value."""


class InputError(DreError, ValueError):
    """A table, name or setting that cannot be used; the message gives the cause and the remedy."""


class ReleaseError(InputError):
    """The release itself cannot be used, so trying again cannot help until an input changes."""


class StoreError(InputError):
    """The store cannot be read or written. The tables are not at fault."""


class ServiceError(DreError):
    """The Prefect server or the Dask cluster could not be reached or did not do its work."""


class UnreadableError(Exception):
    """Why a table cannot be read, and the remedy. The reader's caller adds the table's name."""


class ConvergenceWarning(UserWarning):
    """A model did not converge and was left out of the aggregate."""


def no_temporary_space(what: str, error: OSError) -> InputError:
    return InputError(
        f"The rows' {what} cannot be kept in the temporary folder: {error.strerror}. Free space, or set TMPDIR."
    )
