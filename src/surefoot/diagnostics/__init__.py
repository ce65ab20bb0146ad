"""Tests of the assumptions that off-policy evaluation rests on."""
