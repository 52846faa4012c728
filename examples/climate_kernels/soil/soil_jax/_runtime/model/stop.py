"""What STOP and ERROR STOP raise."""


class FortranStop(RuntimeError):
    """The Fortran reached a STOP or an ERROR STOP. The message names its file and line; `code` is its stop code."""

    def __init__(self, message: str, code: int | str | None = None) -> None:
        super().__init__(message)
        self.code = code
