"""Errors, sorted by who can fix them. Anything else that is raised is a fault of ours."""


class OrebodyError(Exception):
    """Base of the errors that Orebody raises on purpose."""


class InputError(OrebodyError, ValueError):
    """The input or the call is wrong. The message gives the cause and the way out."""


class LimitError(InputError):
    """The job is past a stated limit. The message says what to narrow."""


class NotFoundError(InputError):
    """What was asked for by its id is not there."""


class ClosedError(InputError):
    """It is not for this account."""


class SignInError(InputError):
    """The name or the password is wrong."""


class TooManyTriesError(SignInError):
    """It has been wrong too often."""


class ConflictError(InputError):
    """Someone else has changed it meanwhile."""


class SettingError(InputError):
    """A mistake in a project file or a recipe, with the keys that lead to it."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys = keys


class CancelledError(OrebodyError):
    """The user stopped the job."""

    def __init__(self) -> None:
        super().__init__("Stopped.")
