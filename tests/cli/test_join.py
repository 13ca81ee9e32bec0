def test_with_and_where_go_to_the_inputs_that_have_their_columns(keyfold, save):
    users = save("users.csv", "mail,limit\nAnn@x,5\nBob@x,5\nCy@x,50\n")
    orders = save("orders.csv", "mail,week,price\nann@x,9,7\nbob@x,1,7\ncy@x,9,7\n")
    join = "join", users, orders, "--with", "mail=lower(mail)", "--on", "mail", "--type", "week=int"
    assert keyfold(*join, "--where", "week > 5", "--how", "anti").out == "mail,limit\nbob@x,5\n"
    assert keyfold(*join, "--where", 'price < "limit"').out.splitlines()[1:] == ["cy@x,50,9,7"]
    assert "no input has" in keyfold(*join, "--type", "wek=int", status=1).err
