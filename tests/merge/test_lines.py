"""The line rules: neighbours, re-indenting, additions at one place, and what is already there."""

import pytest


def body(text):
    """A function whose lines are separated by "|", with ">" for each further level."""
    lines = ("    " + line.replace(">", "    ") for line in text.split("|"))
    return "def f(x):\n" + "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("base", "fixed", "onto", "result", "rule"),
    [
        ("x.a(1)|x.b(1)", "x.a(2)|x.b(1)", "x.a(1)|x.b(2)", "x.a(2)|x.b(2)", "neighbours"),
        ("x.a()|x.b(1)", "x.a()|x.n()|x.b(1)", "x.a()|x.b(2)", "x.a()|x.n()|x.b(2)", "neighbours"),
        ("x.a()|x.b()", "x.a()|x.b()|x.n()", "x.a()", "x.a()|x.n()", "neighbours"),
        ("x(|>1,|>2,|)", "x(|>1,|>2,|>k=3,|)", "x(|>1,|)", "x(|>1,|>k=3,|)", "neighbours"),
        (
            "if x.p:|>x.a()",
            "if x.p:|>x.n()|>x.a()",
            "if x.p(1):|>x.a()",
            "if x.p(1):|>x.n()|>x.a()",
            "neighbours",
        ),
        ("x.a()|x(x < 1)", "x.a()|x(x < 2)", "x(x < 1)", "x(x < 2)", "neighbours"),
        ("x.a()|x(x < 1)", "x.a()|x.n()|x(x < 1)", "x.a()", "x.a()|x.n()", "neighbours"),
        ("x.a()|x.b(1)", "x.b(1)", "x.a()|x.b(2)", "x.b(2)", "neighbours"),
        ("x.a()|x.b()|x.c()", "x.c()", "x.b()|x.c()", "x.c()", "neighbours"),
        (
            "x.first(1)|x.last(1)",
            "x.first(1)|x.n()|x.last(1)",
            "x.first(2)|x.last(2)",
            "x.first(2)|x.n()|x.last(2)",
            "neighbours",
        ),
        ("x.a()", "x.a()|x.m = 1", "x.a()|x.n = 2", "x.a()|x.n = 2|x.m = 1", "both-added"),
        (
            "x = [|>1,|]",
            "x = [|>1,|>2,|]",
            "x = [|>1,|>3,|]",
            "x = [|>1,|>3,|>2,|]",
            "both-added",
        ),
        (
            "x = {|>1: 1,|}",
            "x = {|>1: 1,|>2: 2,|}",
            "x = {|>1: 1,|>3: 3,|}",
            "x = {|>1: 1,|>3: 3,|>2: 2,|}",
            "both-added",
        ),
        ("x(|>1,|)", "x(|>1,|>a=2,|)", "x(|>1,|>b=3,|)", "x(|>1,|>b=3,|>a=2,|)", "both-added"),
    ],
)
def test_resolved(port, base, fixed, onto, result, rule):
    port.gives(body(base), body(fixed), body(onto), body(result), rule)


@pytest.mark.parametrize(
    ("base", "fixed", "onto"),
    [
        pytest.param("return 1", "return 2", "return 3", id="one line"),
        pytest.param("x.a()|x.b(1)", "x.a()|x.b(2)", "with x:|>x.a()|>x.b(1)", id="re-indented"),
        pytest.param(
            "x.a()|x.b(1)|x.c()",
            "with x:|>x.a()|>x.b(1)|>x.c()",
            "x.a()|x.b(2)|x.c()",
            id="the fix re-indents it",
        ),
        pytest.param("x.a()|x.b(1)", "x.a()", "x.a()|x.b(2)", id="deleted and changed"),
        pytest.param("x.a()", "x.a()|x.m()", "x.a()|x.n()", id="calls whose order matters"),
        pytest.param("x.a()", "x.a()|x.n = 1", "x.a()|x.n = 2", id="one target"),
        pytest.param("x.a()", "x.a()|x.m = x.n", "x.a()|x.n = 2", id="one reads the other"),
        pytest.param("x(|>1,|)", "x(|>1,|>2,|)", "x(|>1,|>3,|)", id="positional arguments"),
        pytest.param("x = {|>1: 1,|}", "x = {|>1: 1,|>2: 2,|}", "x = {|>1: 1,|>2: 3,|}", id="key"),
        pytest.param(
            "if x.p:|>x.a()|if x.q:|>x.b()|x.c()",
            "if x.p:|>x.a()|if x.q:|>x.b()|>x.n()|x.c()",
            "if x.p:|>x.a()|x.c()",
            id="its block is gone",
        ),
        pytest.param(
            "x.open()|x.a()|x.b()|x.c()",
            "x.open()|x.read()|x.a()|x.b()|x.c()",
            "x.a()|x.b()|x.c()|x.open()",
            id="its neighbour moved",
        ),
        pytest.param(
            "x.a(1)", "x.a(2)", "if x.p:|>x.a(1)|else:|>x.old(1)", id="upstream forked the line"
        ),
        pytest.param(
            "x.a()|x.b()", "x.a()|return x.b()", "x.a()|x.b()|x.n()", id="cuts off new code"
        ),
        pytest.param(
            "if x.p:|>x.a()|if x.q:|>x.b()|x.c()",
            "if x.p:|>x.a()|x.c()",
            "if x.p:|>x.a()|if x.q:|>x.b()|>x.n()|x.c()",
            id="would orphan new code",
        ),
        pytest.param(
            "if (|>x.a|>and x.b|):|>x.go()",
            "if (|>x.a|>and x.b|>and x.c|):|>x.go()",
            "if (|>x.a|>or x.b|):|>x.go()",
            id="both edit one condition",
        ),
        pytest.param(
            "if x.p:|>x.a()", "if x.p:|>x.n()|>x.a()", "if not x.p:|>x.a()", id="negated header"
        ),
        pytest.param(
            "if x.p:|>x.a()|x.c()",
            "if x.p:|>x.a()|else:|>x.n()|x.c()",
            "if x.p:|>x.a(2)|if x.q:|>x.b()|x.c()",
            id="else of another if",
        ),
        pytest.param(
            "for i in x:|>x.a()|>x.b()",
            "for i in x:|>x.a()|>if i: continue|>x.b()",
            "for i in x:|>for _ in i:|>>x.a()|>>x.b()",
            id="continue in another loop",
        ),
        pytest.param("x(x.a, x.b)", "x(x.a, x.b, 1)", "x(x.a)", id="argument would shift"),
        pytest.param(
            "x(|>x.a,|>x.b,|)", "x(|>x.a,|>x.b,|>1,|)", "x(|>x.a,|)", id="its line would shift"
        ),
        pytest.param(
            "x.a()|x.use(1)|x.c()",
            "x.a()|x.check()|x.use(1)|x.c()",
            "x.a()|x.use(2)|x.check()|x.c()",
            id="upstream has it in another order",
        ),
        pytest.param(
            "if x.p:|>x.a(1)|x.c()",
            "if x.p:|>x.a(1)|>x.n()|x.c()",
            "if x.p:|>x.a(2)|else:|>x.n()|x.c()",
            id="upstream has it in another arm",
        ),
        pytest.param(
            "x.a()|x.b()",
            "x.a()|x.b('''|text''')",
            "with x:|>x.a()|>x.b()",
            id="would re-indent a string",
        ),
    ],
)
def test_stays_a_conflict(port, base, fixed, onto):
    port.refuses(body(base), body(fixed), body(onto))


@pytest.mark.parametrize(
    ("base", "fixed", "onto"),
    [
        ("x.a()", "x.a()|x.n()", "x.a()|x.m()|x.n()"),
        ("x.a(1)|x.b(1)", "x.a(2)|x.b(1)", "x.a(2)|x.b(2)"),
        ("x.a()|x.b()|x.c(1)", "x.a()|x.c(1)", "x.c(1)"),
    ],
)
def test_a_change_among_upstreams_own_is_upstreamed(port, base, fixed, onto):
    assert port.file(body(base), body(fixed), body(onto)).method == "upstreamed"


def test_a_line_at_another_depth_is_not_the_same_change(port):
    base = "for _ in x:|>x.a()"
    merged = port.file(body(base), body(base + "|x.n()"), body(base + "|>x.n()"))
    assert merged.method == "conflict"


def test_a_blank_line_is_dropped_unless_it_is_in_a_string(port):
    code = "a = 1\nb = 1\n\nc = 1\n"
    fixed, onto = "a = 1\n\nb = 1\n\nc = 2\n", code.replace("b = 1", "b = 2")
    port.gives(code, fixed, onto, "a = 1\nb = 2\n\nc = 2\n", "neighbours")
    port.refuses(*(f"s = '''\n{text}'''\n" for text in (code, fixed, onto)))


def test_other_languages_get_neighbouring_edits(port):
    port.gives(
        "a: 1\nb: 1\n", "a: 2\nb: 1\n", "a: 1\nb: 2\n", "a: 2\nb: 2\n", "neighbours", path="y"
    )


def test_other_languages_get_no_reindenting_and_no_guess_at_order(port):
    port.refuses("a: 1\nb: 1\n", "a: 1\nb: 2\n", "k:\n  a: 1\n  b: 1\n", path="y")
    port.refuses("a: 1\n", "a: 1\nb: 1\n", "a: 1\nc: 1\n", path="y")


def test_other_languages_get_a_line_beside_one_that_kept_its_shape(port):
    texts = "a==1\nz==1\n", "a==1\nn==1\nz==1\n", "a==2\nz==1\n", "a==2\nn==1\nz==1\n"
    port.gives(*texts, "neighbours", path="requirements.txt")


@pytest.mark.parametrize(
    ("path", "base", "fixed", "onto"),
    [
        ("a.toml", "[a]|x = 1|[b]|y = 1", "[a]|x = 1|[b]|y = 1|z = 2", "[a]|x = 1"),
        ("a.yaml", "- a: 1|  b: 1|- z", "- a: 1|  b: 1|  n: 1|- z", "- a: 2|  b: 2|- z"),
        ("a.c", "if (p) {|  a();|}", "if (p) {|  n();|  a();|}", "if (p)|  a();"),
        ("Makefile", "S = a|T = 1", "S = a|N = 1|T = 1", "S = a \\|T = 1"),
        ("a.sh", "cd build|make|true", "cd build|make|rm *.o|true", "true"),
    ],
)
def test_other_languages_get_no_line_beside_a_change_of_structure(port, path, base, fixed, onto):
    port.refuses(*(text.replace("|", "\n") + "\n" for text in (base, fixed, onto)), path=path)
