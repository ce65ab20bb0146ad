"""The table of options keeps in step with the library's keywords."""

import inspect
import shlex
from typing import get_args

import pytest

import surefoot
from surefoot.cli import options
from surefoot.cli.app import app
from surefoot.cli.arguments import Given
from surefoot.learners.registry import Method


@pytest.mark.parametrize(
    ("function", "declared"),
    [
        ("read", options.COLUMNS + options.SCALE),
        ("fit", options.VALUE + options.LEARNING + options.JUDGING),
        ("rank", options.VALUE + options.JUDGING),
        ("inspect", options.VALUE),
        ("collect", options.VALUE + options.PLANNING),
        ("improve", options.EXPLORING + options.SIMULATING),
        ("explore", options.EXPLORING),
    ],
)
def test_each_option_is_a_keyword(function, declared):
    keywords = inspect.signature(getattr(surefoot, function)).parameters
    assert [option.name for option in declared if option.name not in keywords] == []


def test_the_methods_are_the_registry_s():
    assert set(get_args(options.SETTINGS["method"].kind)) == set(get_args(Method))


def test_spelt_out_options_parse_back_to_themselves():
    values = {
        "state": '"a, b",c',
        "reward": "-x",
        "one_step": True,
        "adaptive": False,
        "reward_range": (-1, 2),
    }
    given = Given({options.SETTINGS[name]: value for name, value in values.items()})
    _, bound, _ = app.parse_args(shlex.join(["fit", "log.csv", *given.words()]))
    assert bound.kwargs == values
