"""The exceptions that recipes raise and catch."""

from typing import Optional


class SpackError(Exception):
    """The root of the Package API's errors: one line, and optionally a longer account."""

    def __init__(self, message: str, long_message: Optional[str] = None) -> None:
        super().__init__(message)
        self.message = message
        self.long_message = long_message

    def __str__(self) -> str:
        return "\n".join(str(part) for part in (self.message, self.long_message) if part)


class InstallError(SpackError):
    """A recipe cannot go on with a build."""

    def __init__(self, message: str, long_msg: Optional[str] = None, pkg: object = None) -> None:
        super().__init__(message, long_msg)
        self.pkg = pkg


class ProcessError(SpackError):
    """A program could not be started, or failed."""


class CommandNotFoundError(ProcessError):
    """A required program is not on the search path."""


class CompilerError(SpackError):
    """A compiler lacks a language, a standard or a flag."""


class NoHeadersError(SpackError):
    """A package's headers cannot be found."""


class NoLibrariesError(SpackError):
    """A package's libraries cannot be found. Takes a message, or a name and a prefix."""

    def __init__(self, message_or_name: str, prefix: Optional[str] = None) -> None:
        if prefix is not None:
            message_or_name = f"found no library of {message_or_name} under {prefix}"
        super().__init__(message_or_name)


class SkipTest(Exception):
    """A test does not apply to this build."""
