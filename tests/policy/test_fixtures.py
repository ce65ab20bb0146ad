"""Files in format 1 must open, and act as they did, in every later version."""

import json

import numpy as np
import pytest

import surefoot
from surefoot.policy.file.loading import KINDS
from tests.policy.keep import FOLDER

KEPT = sorted(FOLDER.glob("*.policy"))


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)
def test_a_kept_policy_acts_as_it_did(path):
    expected, policy = json.loads(path.with_suffix(".json").read_text()), surefoot.load(path)
    advice = policy.advise(expected["rows"], seed=0)
    assert policy.actions == expected["actions"]
    assert np.allclose(policy.probabilities(expected["rows"]), expected["probabilities"])
    assert advice.recommended_action.tolist() == expected["recommended_action"]
    assert advice.support.tolist() == expected["support"]


def test_every_kind_is_kept():
    assert {type(surefoot.load(path)) for path in KEPT} == set(KINDS)
