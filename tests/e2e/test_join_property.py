"""After every step, each topic must hold its view as computed from scratch, with no extra record."""

import random

import pytest
from harness import SEEDS, keyfold, with_cache
from random_pipeline import SQL_SCHEMA, RandomPipeline, debezium, sql, wal2json


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("spell", [debezium, wal2json, sql])
def test_views_equal_the_models(spell, seed, write):
    rng = random.Random(f"{spell.__name__}{seed}")
    pipeline = RandomPipeline(rng)
    is_coalesced = rng.random() < 0.15
    text = SQL_SCHEMA if spell is sql else ""
    pipeline.model.time = 0 if is_coalesced else text.count(";")
    for number in range(80):
        text += spell(rng, number, pipeline.transaction())
        if not is_coalesced or number == 79:
            pipeline.model.end_step()
    write("in", text)
    write("p.toml", pipeline.toml('sql = "in"' if spell is sql else f'files = "in"\nformat = "{spell.__name__}"'))
    tuning = ["--workers", 1 + seed % 8, "--chunk-size", rng.choice([1, 500, 5000, "1M"])]
    tuning += ["--partitions", rng.choice([1, 3, 16]), "--coalesce", "all" if is_coalesced else "off"]
    cache = with_cache(0 if seed % 3 == 1 else None)
    assert keyfold("run", "p.toml", *tuning, env=cache).histories == pipeline.model.histories
