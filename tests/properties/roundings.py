"""Random formulas of the operations that IEEE rounds, in every form of statement."""

import random

from .programs import indented

FORMS = """
    @ + @ ; @ - @ ; @ * @ ; @ / @ ; @ * @ + @ ; @ - @ * @ ; @ * @ - @ * @ ; @ / @ / @ ; @ / (@ / @)
    @ + # - # ; # - @ + # ; @ + $ - $ ; @ + 0 ; 0 - @ ; -@ ; abs(@)
    @ * # * # ; (@ * #) * (@ * #) ; @ * # * $ ; @ / 0.7_K ; @ / 2 ; @ / $ ; @ * @ / $ + @
    @ / sqrt(abs(@)) ; sqrt(@ ** 2) ; sqrt(abs(@)) ** 2 ; @ ** 2 - @ ; @ ** 3 + @ ; @ / @ ** (-1) ; @ ** (-2) / @
    merge(@, @, @ > @) ; merge(@ * @, #, l) + @ ; @ * merge(1, 0, @ > 0) ; sign(@, @) ; real(real(@, 4), K) ; aint(@)
    real(real(@, 8) * 0.1d0, K) ; (% + @) - % ; % - (% / $) * $ ; sqrt(abs(%)) * sqrt(abs(%)) ; % * # + % * #
"""
CONSTANTS = ["0.1", "273.15", "3.0", "1.0", "2.0", "0.0", "0.7", "-1.3", "-1.0"]
STATEMENTS = [
    "v = {array}",
    "do i = 1, m\nv(i) = {point}\nend do",
    "do i = 1, m\nt = {point}\nif (t > b(i)) t = t * a(i)\nv(i) = t - {point}\nend do",
    "t = 1\ndo i = 1, m\nv(i) = t - {point}\nt = a(i) * b(i)\nend do",
    "v = a\ndo k = 1, 3\nv = v * 0.7_K\nv = v / 3 + {array}\nend do",
    "v = a\ndo k = 1, 11\nv = v * s - {array}\nend do",
    "do i = 1, m\nv(i) = {point}\nk = 0\ndo while (k < 3 * a(i))\nv(i) = v(i) * b(i) + s\nk = k + 1\nend do\nend do",
    "v = a * sum({array} * b) + dot_product(a, b)",
    "t = s\ndo i = 1, m\nif (a(i) > 0) t = t - a(i) * b(i)\nend do\nv = t + {array}",
    "t = s\ndo i = 1, m\nt = t + a(i) * s - b(i)\nend do\nv = t * {array}",
]
COUNT = 12


def program(seed, kind, writes=False):
    """`probe(n, x, y)`, where n is a multiple of COUNT. It reads the first two parts of x, and fills y."""
    choice = random.Random(seed).choice
    forms = [form.strip() for form in FORMS.replace("\n", ";").split(";") if form.strip()]

    def formula(depth, at):
        if not depth:
            return choice([f"a{at}", f"b{at}", f"c{at}", f"a{at}", "s", "u"])
        same = formula(depth - 1, at)
        parts = {
            "@": lambda: formula(choice(range(depth)), at),
            "#": lambda: f"({choice(CONSTANTS)}_K)",
            "$": lambda: choice(["s", "u", "one"]),
            "%": lambda: same,
        }
        text = "".join(parts[letter]() if letter in parts else letter for letter in choice(forms))
        return f"real({text}, K)" if "merge" in text else f"({text})"

    lines = []
    for number in range(COUNT):
        statement = choice(STATEMENTS).format(array=f"({formula(2, '')} * b)", point=formula(2, "(i)"))
        lines += [statement, f"y({number} * m + 1:{number + 1} * m) = v"]
    head = f"""module settings
        real(K) :: u = 0.3_K, one = 1
        logical :: l = .true.
        end module
        subroutine probe(n, x, y)
        use settings
        integer, intent(in) :: n
        real(8), intent(in) :: x(n)
        real(8), intent(out) :: y(n)
        real(K) :: a(n / {COUNT}), b(n / {COUNT}), c(n / {COUNT}), v(n / {COUNT}), s, t
        m = n / {COUNT}
        a = x(:m)
        b = x(m + 1:2 * m)
        c = aint(a) * b
        s = x(n)"""
    tail = ["open (9, status='scratch')", "write (9, *) m", "close (9)"] * writes
    return indented("\n".join([head, *lines, *tail, "end subroutine"]).replace("K", str(kind)))
