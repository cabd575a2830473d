import os
import subprocess
import sys

from adrnn_jax.harness import devices
from adrnn_jax.harness.cli import cluster
from adrnn_jax.harness.devices import cache

CUT_AND_COMPILE_AGAIN = """
import jax, platformdirs
from adrnn_jax.harness.devices import cache_programs

cache_programs()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(jax.lax.sin)(1.0)
(entry,) = platformdirs.user_cache_path("adrnn-jax").glob("*sin*")
for size in (0, 100):
    entry.write_bytes(entry.read_bytes()[:size])
    jax.clear_caches()
    jax.jit(jax.lax.sin)(1.0)
    assert entry.stat().st_size > 100
"""


def test_a_cut_entry_is_replaced_without_a_word(tmp_path):
    env = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    del env["JAX_COMPILATION_CACHE_DIR"]
    command = [sys.executable, "-c", CUT_AND_COMPILE_AGAIN]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, "cache" in done.stderr) == (0, False), done.stderr


def test_the_entries_used_longest_ago_make_room(tmp_path):
    for name, read, written in [
        ("a-cache", 9, 1),
        ("b-cache", 2, 2),
        ("c-cache", 3, 3),
        ("d", 0, 0),
    ]:
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (read, written))
    cache.trim(tmp_path, 25)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-cache", "c-cache", "d"]


def test_several_processes_keep_none(adrnn, toy, monkeypatch):
    calls = []
    monkeypatch.setattr(devices, "cache_programs", lambda: calls.append(True))
    monkeypatch.setattr(cluster, "join", lambda *_: None)
    for flags, cached in [([], True), (["--cluster"], False), (["--coordinator=a:1"], False)]:
        calls.clear()
        adrnn("train", toy, "--config.train.steps=0", *flags).refused("train.steps")
        assert bool(calls) == cached
