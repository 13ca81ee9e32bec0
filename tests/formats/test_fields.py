import pytest

import keyfold as kf


@pytest.fixture
def two_years(save):
    return [save("old.csv", "site,PM\na,1\n"), save("new.csv", "pm25,site,wind\n2,b,9\n")]


def test_a_column_is_renamed_in_the_files_that_have_it(two_years):
    data = kf.read(two_years, rename={"pm": "pm25"})
    assert data.select("site", "pm25").collect().rows() == [("a", 1), ("b", 2)]


def test_a_column_that_a_file_lacks_is_an_error_unless_allowed(two_years):
    with pytest.raises(kf.KeyfoldError, match=r"(?s)old\.csv has no column 'wind'.*--allow-miss"):
        kf.read(two_years).select("wind").collect()
    data = kf.read(two_years, allow_missing_columns=True).select("site", "wind")
    assert data.collect().rows() == [("a", None), ("b", 9)]


@pytest.mark.parametrize(
    ("rename", "complaint"), [({"nope": "x"}, "no input has"), ({"wind": "site"}, "two columns")]
)
def test_a_rename_that_cannot_be_meant_is_refused(two_years, rename, complaint):
    with pytest.raises(kf.KeyfoldError, match=complaint):
        kf.read(two_years, rename=rename).select("site").collect()


def test_a_column_can_name_each_records_file(two_years):
    data = kf.read(two_years, file_column="origin").select("origin", "site")
    assert data.collect().rows() == [("old.csv", "a"), ("new.csv", "b")]


def test_hive_folders_give_typed_columns(save):
    save("d/year=2024/city=S%C3%A3o%20Paulo/a.csv", "n\n1\n")
    save("d/year=2025/city=__HIVE_DEFAULT_PARTITION__/a.csv", "n\n2\n")
    assert kf.read("d").collect().rows() == [(1, 2024, "São Paulo"), (2, 2025, None)]


def test_a_json_field_may_first_appear_in_the_last_record_of_the_last_file(save):
    save("d/1.jsonl", '{"n": 1}\n' * 3)
    save("d/2.jsonl", '{"n": 1}\n' * 30_000 + '{"n": 2, "user": {"city": "Oslo"}}\n')
    found = kf.read("d").summarize(by="user.city", n=kf.count()).collect(split_size=100_000)
    assert found.rows() == [("Oslo", 1), (None, 30_003)]
