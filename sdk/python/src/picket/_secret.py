from typing import NoReturn


class Secret:
    """A grant or a claim. It prints without its text and refuses to be pickled."""

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        self._text = text

    def reveal(self) -> str:
        """Return the text, for a receiver. Keep it out of logs and checkpoints."""
        return self._text

    def __repr__(self) -> str:
        return "[secret]"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a grant or claim must not be stored; keep lease.epoch, for after_epoch")
