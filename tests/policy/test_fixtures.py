"""Files in every format must open, and act as they did, in every later version."""

import json

import numpy as np
import pytest

import surefoot
from surefoot.policy.file.loading import KINDS
from tests.policy.keep import KEPT, name_of


@pytest.mark.filterwarnings("ignore::surefoot.ingest.inference_rows.UnknownLabelWarning")
@pytest.mark.parametrize("path", KEPT, ids=name_of)
def test_a_kept_policy_acts_as_it_did(path):
    expected, policy = json.loads(path.with_suffix(".json").read_text()), surefoot.load(path)
    advice = policy.advise(expected["rows"], seed=0)
    assert policy.actions == expected["actions"]
    assert np.allclose(policy.probabilities(expected["rows"]), expected["probabilities"])
    assert advice.recommended_action.tolist() == expected["recommended_action"]
    assert advice.support.tolist() == expected["support"]
    assert policy.metadata.verdict == expected.get("verdict")
    if "values" in expected:
        np.testing.assert_allclose(policy.values(expected["rows"]), expected["values"], atol=1e-6)


def test_every_kind_is_kept():
    assert {type(surefoot.load(path)) for path in KEPT} == set(KINDS)
