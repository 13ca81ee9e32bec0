import pytest


@pytest.fixture
def join(keyfold, save):
    users = save("users.csv", "mail,cap\nAnn@x,5\nBob@x,5\nCy@x,50\nDi@x,1\n")
    orders = save("orders.csv", "mail,week,price\nann@x,9,7\nbob@x,1,7\ncy@x,9,7\n")
    start = "join", users, orders, "--with", "mail=lower(mail)", "--on", "mail"
    return lambda *flags, **how: keyfold(*start, *flags, **how)


def test_with_and_where_see_the_joined_rows(join):
    assert join("--how", "left", "--where", "price is null").out.split()[1:] == ["di@x,1,,"]
    assert join("--with", "rest=cap - price", "--where", "rest > 0").out.split()[1:] == [
        "cy@x,50,9,7,43"
    ]


def test_an_anti_joins_where_can_narrow_the_right_side(join):
    flags = "--how", "anti", "--where", "week > 5", "--where", "cap > 1", "--type", "week=int"
    assert join(*flags).out == "mail,cap\nbob@x,5\n"
    assert "no input has" in join("--type", "wek=int", status=1).err


def test_a_pattern_is_for_the_inputs_that_are_text(keyfold, save):
    inputs = save("a.log", "got 404\n"), save("codes.csv", "code,name\n404,lost\n")
    done = keyfold("join", *inputs, "--pattern", r"(?P<code>\d+)", "--on", "code")
    assert done.out == "code,name\n404,lost\n"
