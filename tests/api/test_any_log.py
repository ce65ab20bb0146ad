"""Whatever small log comes in, the result is finite and in order, or the error is ours."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot
from tests.tables import table

ROW = st.tuples(st.sampled_from("xyz"), st.sampled_from("AB"), st.sampled_from([0, 0, 1, -2, 0.5]))
EPISODES = st.lists(st.lists(ROW, min_size=1, max_size=5), min_size=1, max_size=6)
OPTIONS = st.fixed_dictionaries(
    {
        "method": st.sampled_from(["auto", "mle", "pevi", "spibb"]),
        "gamma": st.sampled_from([1, 0.9]),
        "horizon": st.sampled_from([None, None, 1, 3, 8]),
        "stages": st.sampled_from(["auto", "auto", "separate"]),
        "all_estimators": st.booleans(),
    }
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(EPISODES, st.sampled_from([1, 1, 30]), st.lists(st.booleans(), max_size=3), st.booleans(), OPTIONS)
def test_any_log(episodes, copies, endings, forbid, options):
    columns = table(episodes * copies, terminal=True)
    if endings:
        kept = [endings[episode % len(endings)] for episode in columns["episode"]]
        columns["terminal"] = [last and ends for last, ends in zip(columns["terminal"], kept)]
    else:
        del columns["terminal"]
    try:
        result = surefoot.fit(surefoot.read(columns, forbidden={"x": ["B"]} if forbid else None), **options)
    except surefoot.SurefootError as error:
        assert "horizon" in error.options or "forbid" in str(error)
        return
    claims = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    for interval in filter(None, (claims["logged"], claims["policy"], claims["gain"])):
        assert interval["low"] <= interval["estimate"] <= interval["high"]
    assert claims["verdict"].upper() in repr(result)
    if forbid and "A" in result.policy.actions:
        assert "B" not in result.policy.act({"state": ["x"] * 9, "step": list(range(9))})
