"""What property tests draw from."""

from hypothesis import strategies as st

runs = st.fixed_dictionaries(
    {
        "split_size": st.sampled_from([7, 30, 100, None]),
        "partitions": st.sampled_from([1, 2, 7, None]),
        "combine": st.booleans(),
        "memory": st.sampled_from(["2KB", "1GB"]),
    }
)
"""Ways to run a job. No answer may depend on them."""


def maybe(values):
    return st.none() | values
