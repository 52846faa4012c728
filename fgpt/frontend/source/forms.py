"""Lines to statements, in free and fixed form, with INCLUDE lines replaced."""

import re
from collections.abc import Iterator, Sequence

from fgpt.frontend.source import fixed, limits
from fgpt.frontend.source.files import Line, Reader, position, readable
from fgpt.frontend.source.statement import Statement
from fgpt.ir.errors import Problem, Refusal
from fgpt.ir.names import HEADERS

_BLANK = " \t\f"
_SPECIAL = re.compile("""['"!;]""")
_LABEL = re.compile(r"([0-9]{1,5})(?:[ \t]+|$)")
_INCLUDE = re.compile(r"""[ \t]*include[ \t]*(?:'([^']*)'|"([^"]*)")[ \t]*(?:!.*)?""", re.I)
_FIXED_INCLUDE = re.compile(_INCLUDE.pattern.replace("include", r"[ \t]*".join("include")), re.I)
_DIRECTIVE = re.compile(r"#\s*(if|endif|define|include)?")
_USE_CPP = "Pass --cpp to preprocess every file. A file named by INCLUDE is never preprocessed."


def statements(lines: Sequence[Line | Problem], reader: Reader, columns: int) -> list[Statement]:
    """`columns` is as `files.columns` gives it."""
    form = _Fixed(columns) if columns else _Free()
    for line in _included(lines, reader, columns, [str(reader.path)]):
        if isinstance(line, Problem):
            form.close()
            form.reject(line)
            form.close()
        elif line[0].startswith("#"):
            form.directive(line)
        else:
            form.add(line)
    form.close()
    return form.out


def _included(
    lines: Sequence[Line | Problem], reader: Reader, columns: int, chain: list[str]
) -> Iterator[Line | Problem]:
    for line in lines:
        if isinstance(line, Problem):
            yield line
            continue
        match = _FIXED_INCLUDE.fullmatch(line[0], 0, columns) if columns else _INCLUDE.fullmatch(line[0])
        if not match:
            yield line
            continue
        try:
            inner = reader.include(match[1] or match[2] or "", line, [reader.path.parent], chain)
            # All or nothing, so that a cycle leaves one problem and not a copy of the file for each turn.
            supplied = inner[0][1:] == line[1:] and (match[1] or match[2]) in HEADERS
            yield from inner if supplied else list(_included(inner, reader, columns, [*chain, inner[0][1]]))
        except Refusal as refusal:
            if len(chain) > 1:
                raise
            yield refusal.problems[0]


class _Form:
    """Collects the pieces of the statement being read, and the comments around it."""

    def __init__(self) -> None:
        self.out: list[Statement] = []
        self.first: Line | None = None
        self.parts: list[str] = []
        self.label: int | None = None
        self.quote = ""
        self.problem: Problem | None = None
        self.comments: list[str] = []
        self.beside: list[tuple[str, str]] = []
        self.before: list[str] = []
        self.conditionals: list[Line] = []

    def directive(self, line: Line) -> None:
        """gfortran skips a directive in a file that it does not preprocess. That is refused where it would matter."""
        match = _DIRECTIVE.match(line[0])
        name = match and match[1]
        if name == "if":
            self.conditionals.append(line)
        elif name == "endif":
            del self.conditionals[-1:]
        elif name:
            self.fail(line, f"#{name} in a file that is not preprocessed", _USE_CPP)

    def check_conditionals(self) -> None:
        if self.conditionals:
            self.fail(self.conditionals[-1], "conditional code in a file that is not preprocessed", _USE_CPP)

    def reject(self, problem: Problem) -> None:
        """A line that cannot be read stops only the procedure that holds it."""
        self.problem = self.problem or problem

    def fail(self, line: Line, message: str, hint: str) -> None:
        self.reject(Problem(position(line), message, hint))

    def remark(self, code: str, comment: str) -> None:
        self.comments.append(comment)
        self.beside.append((code, comment))

    def emit(self, text: str) -> None:
        if self.first is not None and self.quote:
            self.fail(self.first, "a character constant is not closed", "Add the closing quote.")
        if self.first is not None and len(text) > limits.STATEMENT:
            self.fail(self.first, f"a statement is longer than {limits.STATEMENT} characters", "Split it.")
        elif self.first is not None and text:
            comment = " ".join(filter(None, self.comments))
            pos = position(self.first)
            self.out.append(Statement(text, self.label, pos, comment, tuple(self.before), self.problem, self.beside))
            self.before, self.comments, self.beside, self.problem = [], [], [], None
        if self.problem:
            self.out.append(Statement("", None, self.problem.pos, problem=self.problem))
        self.first, self.parts, self.label, self.quote, self.problem = None, [], None, "", None


def _comment(text: str) -> str:
    return readable(text).rstrip().expandtabs()


class _Free(_Form):
    def add(self, line: Line) -> None:
        text = line[0].strip(_BLANK)
        if not text:
            return
        if text[0] == "!":
            comment = _comment(text[1:]).removeprefix(" ")
            if self.first:
                self.remark("", comment)
            else:
                self.before.append(comment)
            return
        if self.first is None:
            if self.problem:
                self.emit("")
            self.first = line
        elif text[0] == "&":
            text = text[1:]
        elif not self.quote:
            text = " " + text
        self.check_conditionals()
        text = self._code(text, line).rstrip(_BLANK)
        if text.endswith("&"):
            self.parts.append(text[:-1])
        else:
            self.parts.append(text)
            self.close()

    def _code(self, text: str, line: Line) -> str:
        """What the line adds to its last statement. Any earlier ones are emitted."""
        start = at = 0
        while True:
            if self.quote:
                at = text.find(self.quote, at) + 1
                if not at:
                    return text[start:]
                self.quote = ""
            match = _SPECIAL.search(text, at)
            if not match:
                return text[start:]
            at = match.end()
            if match[0] == "!":
                comment = _comment(text[at:]).strip()
                if self.first is line and not text[start : at - 1].strip() and self.out:
                    self.out[-1].comment = comment  # after a final semicolon
                else:
                    self.remark(text[start : at - 1], comment)
                return text[start : at - 1]
            if match[0] == ";":
                self.parts.append(text[start : at - 1])
                self.close()
                self.first, start = line, at
            else:
                self.quote = match[0]

    def close(self) -> None:
        text = "".join(self.parts).strip(_BLANK)
        if match := _LABEL.match(text):
            self.label, text = int(match[1]), text[match.end() :] or "continue"
        self.emit(text)


class _Fixed(_Form):
    def __init__(self, columns: int) -> None:
        super().__init__()
        self.columns = columns
        self.hollerith = 0  # how many characters of one are still to come
        self.pending: list[str] = []  # comment lines: whose they are shows at the next line of code

    def add(self, line: Line) -> None:
        text = line[0]
        head, tab, rest = text[:6].partition("\t")
        if tab and not head.strip(" 0123456789"):  # a tab stands for the columns up to 6, or 5 before a digit
            rest += text[6:]
            text = head.ljust(5) + (rest if rest[:1] in tuple("123456789") else " " + rest)
        code = text[: self.columns].lstrip(_BLANK)
        if not code:
            return
        if text[0] in "cC*!" or (code[0] == "!" and text.index("!") != 5):
            self.pending.append(_comment(text.lstrip(_BLANK)[1:]).removeprefix(" "))
            return
        label = text[:5].replace(" ", "").lstrip("\f")
        if text[5:6] in ("", " ", "0") or self.first is None:
            self.close()
            self.first = line
            self.before += self.pending
            self.label = int(label) if _LABEL.fullmatch(label) else None
        else:
            self.comments += self.pending
        self.pending = []
        self.check_conditionals()
        if label and (self.first is not line or self.label is None):
            hint = "This suffix means fixed form. If the file is in free form, pass --free-form."
            self.fail(line, "columns 1 to 5 hold something other than the label of a statement", hint)
        self._code(text[6 : self.columns].ljust(self.columns - 6), line)

    def _code(self, text: str, line: Line) -> None:
        """Add the text without its blanks, and with Hollerith constants as character constants."""
        at = 0
        while at < len(text):
            if self.hollerith:
                piece = text[at : at + self.hollerith]
                self.hollerith -= len(piece)
                self.parts.append(piece.replace("'", "''") + ("" if self.hollerith else "' "))
                at += len(piece)
            elif self.quote:
                end = text.find(self.quote, at) + 1
                self.parts.append(text[at : end or None])
                self.quote, at = ("", end) if end else (self.quote, len(text))
            else:
                match = fixed.SPECIAL.search(text, at)
                self.parts.append(fixed.squeeze(text[at : match.start() if match else None]))
                if not match:
                    return
                at = match.end()
                if match[0] == "!":
                    comment = _comment(line[0][line[0].find(text[at - 1 :].rstrip()) + 1 :]).strip()
                    self.remark(text[: at - 1], comment)
                    return
                self._special(match[0], line)

    def _special(self, piece: str, line: Line) -> None:
        if piece == ";":
            self.close()
            self.first = line
        elif piece in "'\"":
            self.quote = piece
            self.parts.append(piece)
        else:
            code = "".join(self.parts) + fixed.squeeze(piece[:-1])
            start, self.hollerith = fixed.hollerith(code)
            self.parts = [code[:start], " '"] if self.hollerith else [code, piece[-1]]

    def close(self) -> None:
        self.quote = "'" if self.hollerith else self.quote
        self.hollerith = 0
        self.emit(fixed.respace("".join(self.parts).strip(_BLANK)) or ("continue" if self.label else ""))
