import duckdb
import polars as pl
import pytest

import keyfold as kf


def test_folders_as_spark_names_them(save):
    folder = "t/event-date=2024-01-05/ship to=A%2FB%3Ac%3Dd%25e f+g/_day=1/t%3As=x/1st.x=007"
    save(f"{folder}/part-0.csv", "n\n1\n")
    for unfinished in (f"{folder}/part-1.csv._COPYING_", "t/_temporary/0/a.csv", "t/.x=1/a.csv"):
        save(unfinished, "n\n9\n")
    for name in ("t", "t/*", "t/**/*.csv*"):
        kf.read(name).write("o.csv", overwrite=True)
        assert pl.read_csv("o.csv", infer_schema=False).to_dicts() == [
            {"n": "1", "event-date": "2024-01-05", "ship to": "A/B:c=d%e f+g", "_day": "1"}
            | {"t:s": "x", "1st.x": "007"}
        ]


def test_folders_as_duckdb_names_them():
    query = """from values (1, 'São Paulo/2', 5), (2, null, null) v(n, "a b-c", _d)"""
    duckdb.sql(f"""copy ({query}) to 't' (format parquet, partition_by ("a b-c", _d))""")
    assert sorted(kf.read("t").collect().to_dicts(), key=str) == duckdb.sql(query).pl().to_dicts()


def test_a_column_that_the_file_stores_wins_over_its_folder(save):
    save("t/year=2024/a.csv", "n,Year\n1,1999\n")
    save("t/year=2025/a.csv", "n\n2\n")
    assert kf.read("t").collect().rows() == [(1, 1999), (2, 2025)]
    assert "stored in files, which win over their folders: year" in kf.read("t").explain()


def test_a_delta_table_gets_a_warning(save):
    save("t/_delta_log/00000000000000000000.json", "{}")
    save("t/part-0.csv", "n\n1\n")
    with pytest.warns(kf.KeyfoldWarning, match="Delta Lake"):
        assert kf.read("t").collect().item() == 1
