from dataclasses import dataclass

import pytest

from experiments.errors import InputError, name_settings, require_at_least, setting


def test_a_setting_goes_by_its_class_until_a_config_key_is_declared():
    @dataclass
    class Walk:
        steps: int = 0
        seed: int = 0

    class LongWalk(Walk):
        pass

    with pytest.raises(InputError, match=r"^Walk\.steps must be at least 1, got 0$"):
        require_at_least(Walk, Walk(), steps=1)
    name_settings(Walk, "sampler", seed="seed")
    assert setting(LongWalk, "steps") == "sampler.steps"
    assert setting(Walk, "seed") == "seed"
